"""How a FireWorks worker runs a job."""

import json
import signal
import threading
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from fireworks import FiretaskBase, explicit_serialize
from pymongo.errors import PyMongoError

from catflow.core.liveness import repeating, this_process

OUTPUTS, HEARTBEATS = "outputs", "catflow_heartbeats"


@explicit_serialize
class CatflowJob(FiretaskBase):
    """A jobflow job, as JSON, whose output goes to the LaunchPad's own database.

    So neither the workflow nor the worker needs a store's address or password.
    """

    required_params = ("job", "heartbeat_seconds")

    def run_task(self, fw_spec: dict[str, Any]) -> None:
        """Run the job, and give signs of life meanwhile."""
        self._beat()
        with repeating(self["heartbeat_seconds"], self._check_in):
            self._run()

    def _run(self) -> None:
        from jobflow import JobStore
        from maggma.stores import MongoStore
        from monty.json import MontyDecoder

        outputs = MongoStore.from_collection(self.launchpad.db[OUTPUTS])
        json.loads(self["job"], cls=MontyDecoder).run(JobStore(outputs))

    def _beat(self) -> None:
        sign = {"process": this_process(), "time": datetime.now(UTC)}
        self.launchpad.db[HEARTBEATS].replace_one({"_id": self.fw_id}, sign, upsert=True)

    def _check_in(self) -> None:
        """It also ends a job that has been withdrawn, under any scheduler."""
        with suppress(PyMongoError):  # the database may be back before the job ends
            self._beat()
            if self.launchpad.fireworks.count_documents({"fw_id": self.fw_id, "state": "DEFUSED"}):
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
