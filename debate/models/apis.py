"""Lists the APIs in which a server can be called."""

from debate.models.completions import Completions
from debate.models.messages import Messages
from debate.models.responses import Responses
from debate.models.wire import Wire

WIRES: dict[str, type[Wire]] = {"chat": Completions, "responses": Responses, "messages": Messages}
