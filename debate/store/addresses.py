"""Withholds the author's addresses, in a way that only someone who knows an address can undo.

That is the address of a server, or a path or a URL in the identity of a Python model.
An address is part of a model's identity, and so has entered the keys of its calls. A quick hash of either would let a
reader try guesses. Both are therefore replaced with the help of a hash that is slow on purpose. Whoever calls the same
server can compute it once, and need not pay for those calls again.
"""

import hashlib
import re
from collections.abc import Mapping
from functools import cache

from arc.task import digest
from debate.models.providers import PROVIDERS

WITHHELD = re.compile(r"http://withheld-[0-9a-f]+\.invalid |python [\w-]*withheld-[0-9a-f]{16}$")
# A Python model's identity is free text, so any slash may belong to an address. Only its first word is kept.
OBJECT_WITH_A_SLASH = re.compile(r"python (?=.*[/\\])([\w-]*)", re.DOTALL)
SEALED = "~"
"""The first character of a call's key that has been made without the address."""
SCRYPT_COST = 2**17
# A provider's name, and then a path from the root, the home folder or a folder above.
MODEL_IN_A_FOLDER = re.compile(r"([\w-]+/)?(?:/|~|\.\./|[A-Za-z]:\\).*?([^/\\]+)[/\\]?")


def is_private(identity: str) -> bool:
    """Says whether an identity holds an address of the author's. A provider's usual address is public."""
    if OBJECT_WITH_A_SLASH.match(identity):
        return True
    address = identity.partition(" ")[0]
    is_usual = any(address == provider.url for provider in PROVIDERS.values())
    return "://" in address and not is_usual and not is_withheld(identity)


def is_withheld(identity: str) -> bool:
    return WITHHELD.match(identity) is not None


@cache
def secret_of(identity: str) -> str:
    return hashlib.scrypt(identity.encode(), salt=b"arc-debate", n=SCRYPT_COST, r=8, p=1, maxmem=2**28).hex()


def withheld(identity: str) -> str:
    """Returns an identity with an address that leads nowhere, and without the folder of a served model."""
    if found := OBJECT_WITH_A_SLASH.match(identity):
        return "python " + f"{found[1]}-withheld-{digest(secret_of(identity))[:16]}".lstrip("-")
    address, space, model = identity.partition(" ")
    if "://" not in address:
        return identity
    if is_private(identity):
        address = f"http://withheld-{digest(secret_of(identity))[:16]}.invalid"
    return address + space + without_its_folder(model)


def without_its_folder(model: str) -> str:
    """Returns a model's name without a folder in it, as "hf/tuned" for "hf//home/me/tuned"."""
    found = MODEL_IN_A_FOLDER.fullmatch(model)
    return (found[1] or "") + found[2] if found else model


def sealed(key: str, identity: str) -> str:
    """Returns the key that a call has in a bundle. Whatever follows the key of a second reply stays as it is."""
    if key.startswith(SEALED) or not is_private(identity):
        return key
    own, plus, reply = key.partition("+")
    return SEALED + digest(secret_of(identity), own) + plus + reply


def are_the_same_models(ours: Mapping[str, str], theirs: Mapping[str, str]) -> bool:
    """Says whether two runs have the same identities by name, although a bundle may have withheld those of one."""

    def is_same(one: str, other: str) -> bool:
        return one == other or (is_withheld(one) != is_withheld(other) and withheld(one) == withheld(other))

    return ours.keys() == theirs.keys() and all(is_same(ours[name], theirs[name]) for name in ours)
