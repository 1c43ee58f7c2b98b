"""What the runs of one supervisor share."""

import asyncio
import hashlib
import itertools
import sys
import threading
import time
from collections.abc import Awaitable
from typing import TypeVar

from ...streams.brakes.kills import KillSwitch
from ...streams.brakes.vault import Vault
from ...streams.client import Client
from ...streams.forks import ForkAware, unforked
from ...streams.settings.brakes import GuardSettings
from ...streams.subscription import Subscription
from ...streams.topics import KILLS
from ..calling import Caller
from ..context import Step
from .inbox import Inbox
from .keeper import Keeper
from .leash import Leash
from .metering import watched
from .wallet import Wallet

T = TypeVar("T")

_STARTUP_SECONDS = 1.0


class Brakes(ForkAware):
    """Touches nothing until it is used."""

    def __init__(self, client: Client, group: str) -> None:
        self.client = client
        self.group = group
        self.mode = client.settings.mode
        self.vault = Vault(client.settings)
        self.switch = KillSwitch(client.settings)
        self._knows_kills = False
        self._kills: Subscription | None = None
        self._guards: dict[str | None, GuardSettings] = {}
        self._calls = itertools.count()
        self.loaded_at = 0.0
        self.after_fork_in_child()
        super().__init__()

    def after_fork_in_child(self) -> None:
        self.inbox = Inbox(self.client, self.vault, self.group)
        self.keeper = Keeper(self.client, self.vault)
        self.loop: asyncio.AbstractEventLoop | None = None
        """The application's, on which async work is taken up for as long as it runs."""
        self._lock = threading.Lock()
        self._wallets: dict[str, Wallet] = {}

    watch_model_call = staticmethod(watched)

    def leash(self, run: str) -> Leash:
        return Leash(self, run)

    def guards(self, step: Step | None) -> GuardSettings:
        agent = step.agent if step else None
        if agent not in self._guards:
            self._guards[agent] = self.client.settings.scope(self.group, agent).guards
        return self._guards[agent]

    def wallet(self, step: Step | None) -> Wallet | None:
        dollars = self.guards(step).cost_per_day
        if dollars is None or self.mode == "off":
            return None
        pool = self._pool(step.agent if step else "")
        with self._lock:
            if pool not in self._wallets:
                self._wallets[pool] = Wallet(self.client, self.group, pool, dollars)
            return self._wallets[pool]

    def next_call_id(self) -> str:
        # Not a UUID, because asking the system for one would give up the interpreter lock.
        unique = f"{self.client.id}{next(self._calls)}".encode()
        return hashlib.blake2b(unique, digest_size=8).hexdigest()

    def follow_kills(self) -> Subscription:
        if self._kills:
            return self._kills
        with unforked(), self._lock:
            self._kills = self._kills or self.client.follow(KILLS, self.switch.see)
            return self._kills

    def learn_kills(self) -> None:
        """Keeps a new process from starting what has been killed, but does not wait for long."""
        if not self._knows_kills:
            self.follow_kills().caught_up.wait(
                self.client.settings.scope(self.group).review.startup_wait
            )
            self._knows_kills = True

    async def know_kills(self, caller: Caller) -> None:
        if not self._knows_kills:
            await caller.call(self.learn_kills)

    def refresh_kills(self) -> None:
        log = self.client.log
        with unforked():
            self.switch.refresh(log)

    def registered(self) -> None:
        self.loaded_at = time.monotonic() + _STARTUP_SECONDS

    def has_loaded(self, function: object) -> bool:
        """Whether a function can be called unasked: its module may still be defining its helpers.

        A script has no end of loading, so it gets a moment after its last registration.
        """
        spec = getattr(sys.modules.get(getattr(function, "__module__", "")), "__spec__", None)
        return time.monotonic() >= self.loaded_at and not getattr(spec, "_initializing", False)

    def finish(self, work: Awaitable[T]) -> T:
        """Blocks. The application's loop is preferred, since its clients may be bound to it."""

        async def finished() -> T:
            return await work

        if self.loop and self.loop.is_running():
            return asyncio.run_coroutine_threadsafe(finished(), self.loop).result()
        return asyncio.run(finished())

    def _pool(self, agent: str) -> str:
        """Everything under the place where the daily budget is set shares it."""
        own = self.client.settings.groups.get(self.group)
        layers = {
            f"{self.group}/{agent}": own.agents.get(agent) if own else None,
            self.group: own.model_extra if own else None,
        }
        for pool, layer in layers.items():
            guards = (layer or {}).get("guards", {})
            if "cost_per_day" in guards or guards.get("preset") == "strict":
                return pool[-256:]
        return "*"
