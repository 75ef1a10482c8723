"""For server.py: each of Locust's users posts one body of the file $BODIES. Their times go to $RESULTS."""

import json
import os
import time
from pathlib import Path

import gevent
from locust import FastHttpUser, task
from locust.exception import StopUser

bodies = Path(os.environ["BODIES"]).read_text().splitlines()
expected = len(bodies)
results: list[dict[str, object]] = []


class Client(FastHttpUser):
    network_timeout = 300

    @task
    def complete(self) -> None:
        body, began = bodies.pop(), time.perf_counter()
        response = self.client.post(
            "/v1/completions", data=body, headers={"Content-Type": "application/json"}
        )
        results.append({"began": began, "ended": time.perf_counter(), "stream": response.text})
        if len(results) == expected:
            Path(os.environ["RESULTS"]).write_text(json.dumps(results))
            gevent.spawn(self.environment.runner.quit)
        raise StopUser
