"""Runs many sequences together. They join and leave between steps, and a step is one forward pass for them all."""

from collections import deque
from typing import Any

import torch

from debate.models.chat import Stop
from debate.models.local.cache import FamilyCache
from debate.models.local.memory import is_out_of_memory
from debate.models.local.segments import Feed, Segment
from debate.models.local.sequence import Sequence

MIN_CHUNK = 16
LEAST_CHANCE = 0.2
OPEN_SHARE = 0.4
"""A family begins only if its prompt and the families under way fit in this share of the cache."""


class Batch:
    """Steps a network, which is a Llama or a LibraryNetwork, for all the sequences that it has been given."""

    def __init__(self, network: Any, cache_bytes: int) -> None:
        self.network = network
        self.device = network.device
        self.cache_bytes = cache_bytes
        self.cell_bytes = 1
        """The size of one token's keys and values. The first step tells it, and only `chunk` limits that step."""
        self.waiting: deque[Sequence] = deque()
        self.running: list[Sequence] = []
        self.caches: dict[str, FamilyCache] = {}
        """The family that was used least recently comes first."""
        self.active: set[str] = set()
        """The families of the latest step. One that finished in it may be about to get its next turns."""
        self.max_sequences = 256
        self.chunk = 384 if self.device.type == "cpu" else 2048
        self.free_rows = 12 if self.device.type == "cpu" else 256
        """A step of so many tokens takes about twice as long as a step of one."""
        self.crowded: list[Sequence] = []
        """The sequences that were running when memory ran out. The limits stay lowered until they have finished."""
        self.usual_limits = self.max_sequences, self.chunk, self.cache_bytes
        self.computed = self.steps = 0
        self.abandoned = False

    @torch.inference_mode()
    def step(self) -> list[Sequence]:
        """Takes one step, and returns the sequences that finished in it."""
        if self.crowded and not any(sequence.room for sequence in self.crowded):
            self.crowded = []
            self.max_sequences, self.chunk, self.cache_bytes = self.usual_limits
        try:
            if self.running or (self.waiting and self.packs(self.waiting[0])):
                feeds = self.schedule()
                self.evict()
                self.forward(feeds)
            elif self.waiting:
                self.running = [self.waiting.popleft()]
                self.network.generate_alone(self.running[0], lambda: self.abandoned)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            self.shrink()
        finished = [sequence for sequence in self.running if not sequence.room]
        for sequence in finished:  # its cache keeps it, for its tokens and cells alone
            self.running.remove(sequence)
            sequence.drafter.follows.clear()
            sequence.matcher = None
        self.evict()
        return finished

    def packs(self, sequence: Sequence) -> bool:
        fits: bool = sequence.prompt_length + sequence.max_tokens <= self.network.longest_packed
        return fits and not sequence.pictures

    def schedule(self) -> list[Feed]:
        """Chooses the tokens of the next step, first from running sequences and then from waiting ones.

        The order matters, because each sequence reuses the prefix that those before it will compute.
        """
        feeds: list[Feed] = []
        budget = self.chunk
        # A guess pays if it is right more often than its row costs beside a sequence's share of the step.
        distinct = len({tuple(sequence.tokens) for sequence in self.running})
        least_chance = max(LEAST_CHANCE, distinct / (distinct + self.free_rows))
        queue = deque(self.running)
        while queue or (budget > 0 and self.admit(queue)):
            sequence = queue.popleft()
            if same := next((feed for feed in feeds if feed.also_serves(sequence)), None):
                same.twins.append(sequence)
                sequence.cells, sequence.filled = list(same.sequence.cells), same.sequence.filled
                continue
            pending = sequence.tokens[len(sequence.cells) :]
            tokens = pending[: max(budget, MIN_CHUNK)]
            complete = len(tokens) == len(pending)
            draft = sequence.draft(least_chance) if complete and sequence.written else []
            sequence.cells += self.caches[sequence.family].allocate(len(tokens) + len(draft))
            feeds.append(Feed(sequence, tokens + draft, draft, complete))
            budget = budget - len(tokens) if complete else 0
        return feeds

    def admit(self, queue: deque[Sequence]) -> bool:
        """Starts a waiting sequence if there is room, and prefers one whose family is cached. One may always run."""
        if not self.waiting or len(self.running) >= self.max_sequences or not self.packs(self.waiting[0]):
            return False
        cached = (each for each in self.waiting if each.family in self.caches and self.packs(each))
        sequence = next(cached, self.waiting[0])
        if self.running and not self.has_room_for(sequence):
            return False
        self.waiting.remove(sequence)
        self.running.append(sequence)  # first, so that it is queued again if its cache cannot be made
        cache = self.caches.get(sequence.family, FamilyCache())
        cache.join(sequence)
        if len(cache.members) == 1:
            cache.copy_prefix(sequence, self.caches.values())
        self.caches[sequence.family] = cache
        queue.append(sequence)
        return True

    def has_room_for(self, sequence: Sequence) -> bool:
        """A new family must also leave room for later turns, or each round would push out the prompts of the next."""
        begun = {each.family for each in self.running} | (self.active & self.caches.keys())
        held = sum(self.caches[family].used for family in begun) + len(sequence.tokens)
        leaves_room = sequence.family in self.caches or held <= OPEN_SHARE * self.cache_bytes / self.cell_bytes
        return leaves_room and self.free_cells(sequence) >= 0

    def free_cells(self, newcomer: Sequence) -> int:
        """Returns the cells that are left if the running sequences and the newcomer write all that they may.

        Idle families do not count, because they can be evicted.
        """
        widths = {family: self.caches[family].most_width() for family in {each.family for each in self.running}}
        widths[newcomer.family] = self.caches.get(newcomer.family, FamilyCache()).most_width(newcomer)
        return self.cache_bytes // self.cell_bytes - sum(widths.values())

    def forward(self, feeds: list[Feed]) -> None:
        # A family's short feeds attend together. Segments keep the feeds' order, so cells are written before read.
        groups: dict[tuple[str, int], list[Feed]] = {}
        long_feeds: dict[str, int] = {}
        for feed in feeds:
            family = feed.sequence.family
            is_long = len(feed.tokens) > MIN_CHUNK
            long_feeds[family] = long_feeds.get(family, 0) + is_long
            groups.setdefault((family, 2 * long_feeds[family] - is_long), []).append(feed)
        segments = [Segment(self.caches[family], group, self.device) for (family, _), group in groups.items()]
        feeds = [feed for segment in segments for feed in segment.feeds]
        self.active = {feed.sequence.family for feed in feeds}
        for family in [family for family in self.caches if family in self.active]:
            self.caches[family] = self.caches.pop(family)
        sampling = [feed for feed in feeds if feed.complete]
        rows: list[int] = []
        end = 0
        for feed in feeds:
            end += len(feed.tokens)
            rows += range(end - len(feed.draft) - 1, end) if feed.complete else []

        tokens = [token for feed in feeds for token in feed.tokens]
        positions = [position for feed in feeds for position in feed.positions]
        inputs = (torch.tensor(each, device=self.device) for each in (tokens, positions, rows or [0]))
        logits = self.network.logits(*inputs, segments)[: len(rows)]
        self.cell_bytes = segments[0].cache.cell_bytes
        self.computed, self.steps = self.computed + end, self.steps + 1
        for feed, own in zip(sampling, logits.split([len(feed.draft) + 1 for feed in sampling]), strict=bool(rows)):
            self.sample(feed, own)
        for sequence in self.running:
            sequence.filled = len(sequence.cells)

    def sample(self, feed: Feed, logits: torch.Tensor) -> None:
        """Lets the feed's sequences draw their next tokens, and frees the cells of guesses that none of them took."""
        cells, most_kept = feed.sequence.cells, 0
        for sequence in [feed.sequence, *feed.twins]:
            kept = len(cells) - len(feed.draft) + sequence.verify(logits, feed.draft)
            sequence.cells, most_kept = cells[:kept], max(most_kept, kept)
        self.caches[feed.sequence.family].spare += cells[most_kept:]

    def shrink(self) -> None:
        """Drops the caches after memory has run out, and goes on with half as much at once. No drawn token is lost."""
        alone = len(self.running) <= 1 and (self.chunk <= MIN_CHUNK or not all(map(self.packs, self.running)))
        if alone and not any(sequence.family != family for sequence in self.running for family in self.caches):
            raise Stop("The model ran out of memory on a single conversation; try --quantize 4bit or a smaller model.")
        if not self.crowded:
            self.usual_limits = self.max_sequences, self.chunk, self.cache_bytes
        self.crowded += self.running
        self.max_sequences = max(1, len(self.running) // 2)
        self.chunk = max(MIN_CHUNK, self.chunk // 2)
        self.cache_bytes //= 2
        self.caches.clear()
        self.waiting.extendleft(reversed([sequence for sequence in self.running if sequence.room]))
        self.running = [sequence for sequence in self.running if not sequence.room]

    def evict(self) -> None:
        """Drops idle families, least recently used first, until the others have room to grow within the limit."""
        busy = {sequence.family for sequence in self.running}
        widths = {family: cache.most_width() for family, cache in self.caches.items()}
        excess = sum(widths.values()) - self.cache_bytes // self.cell_bytes
        for family in [family for family in self.caches if family not in busy]:
            if excess > 0:
                excess -= widths[family]
                del self.caches[family]
