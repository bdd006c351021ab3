"""The command line, with a model actor that writes down its time in and outside engine calls.

    python -m benchmarks.timed_model_actor TIMES.json run ...

Outside them it counts the processor time of all its threads, Ray's included, from its first call.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

from grounding.cli.main import main
from grounding.jobs.cluster import connect

if __name__ == "__main__":
    times = Path(sys.argv.pop(1))
    with connect(None):
        from grounding.engines.onnx_runtime import OnnxCpu
        from grounding.jobs.actors import pools
        from grounding.jobs.actors import stages as actors

        class ModelActor(actors.ModelActor):
            def start(self) -> Any:
                self._inside_s, self._outside_s, self._left_at = 0.0, 0.0, 0.0
                run = OnnxCpu.run

                def timed(*arguments: Any) -> Any:
                    self._outside_s += time.process_time() - (self._left_at or time.process_time())
                    started, results = time.perf_counter(), run(*arguments)
                    self._inside_s += time.perf_counter() - started
                    self._left_at = time.process_time()
                    return results

                OnnxCpu.run = timed
                return super().start()

            def report(self) -> Any:
                times.write_text(json.dumps([self._inside_s, self._outside_s]))
                return super().report()

        with patch.dict(pools.ACTORS, model=ModelActor):
            main()
