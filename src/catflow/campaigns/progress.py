"""The state of every key of some members, read once."""

from collections.abc import Sequence
from typing import Literal

from catflow.campaigns import attempts
from catflow.campaigns.store import Store
from catflow.flows.stages import STAGES, Keys, failure_in

State = Literal["done", "running", "waiting", "failed", "not submitted"]


class Progress:
    """What is stored, under way and failed. Without a store, nothing is."""

    def __init__(self, store: Store | None, members: Sequence[Keys]) -> None:
        keys = {key for own in members for key in own.values()}
        # Asking for all attempts is quicker than naming very many keys.
        few = keys if len(keys) < 5000 else None
        # In this order, a job that ends in between is seen twice rather than not at all.
        self.running = attempts.running(store, few) if store else {}
        self.failures = attempts.failures(store, few) if store else {}
        self.stored = store.statuses(keys) if store else {}
        failed = [key for key, status in self.stored.items() if status == "failed"]
        self._failed_results = store.find_results(failed, ["reason"]) if store else {}

    def state(self, key: str) -> State:
        """A key that has failed, and is being tried again, counts as under way."""
        if key in self.stored:
            return "failed" if key in self._failed_results else "done"
        if key in self.running:
            return "running" if self.running[key] else "waiting"
        return "failed" if key in self.failures else "not submitted"

    def failure(self, keys: Keys) -> str | None:
        """Why a member has no outcome, if one of its keys has failed."""
        for role, key in keys.items():
            if STAGES[role].is_optional:
                continue
            if key in self._failed_results:
                return failure_in(role, self._failed_results[key]["reason"])
            if key in self.failures and self.state(key) == "failed":
                return failure_in(role, self.failures[key].reason)
        return None

    def missing(self, keys: Keys) -> list[str]:
        """Those of a member's keys to submit now; none if its outcome can no longer be made."""
        ready = []
        for role, key in keys.items():
            stage = STAGES[role]
            if self._is_hopeless(key):
                if not stage.is_optional:
                    return []
            elif key not in self.stored and key not in self.running:
                parent = keys.get(stage.parent or "")
                if parent in self.stored or parent not in self.running:  # flows cannot wait
                    ready.append(key)
        return ready

    def is_finished(self, keys: Keys) -> bool:
        """Whether nothing more will happen to a member unless the user asks."""
        return not self.missing(keys) and not any(
            key in self.running and key not in self.stored for key in keys.values()
        )

    def tries(self, key: str) -> int:
        """How often a key has failed."""
        return self.failures[key].attempts if key in self.failures else 0

    def _is_hopeless(self, key: str) -> bool:
        if key in self.stored:
            return key in self._failed_results
        return key in self.failures and self.failures[key].permanent
