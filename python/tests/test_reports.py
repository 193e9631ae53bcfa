import importlib.metadata
import json
import re
import subprocess
import sys
from pathlib import Path

import clsched
from clsched import Scheduler, inout
from support import advance, counting

ROOT = Path(__file__).parents[2]


def test_a_report_and_the_totals_account_for_the_job(scheduler: Scheduler) -> None:
    assert scheduler.devices() == clsched.devices()
    x = counting(100_000)
    before = sum(device.items for device in scheduler.totals().devices)
    job = scheduler.parallel_for(x.size, advance(1, inout(x)))
    job.wait()
    shares = job.report().devices
    assert [share.name for share in shares] == [device.name for device in scheduler.devices()]
    assert sum(share.items for share in shares) == x.size
    assert sum(share.bytes_down for share in shares) == x.nbytes
    assert sum(device.items for device in scheduler.totals().devices) - before == x.size


def test_the_trace_is_complete_once_the_scheduler_is_closed(tmp_path: Path) -> None:
    path = tmp_path / "été 1.json"
    with Scheduler(trace=path) as own:
        own.parallel_for(4096, advance(1, inout(counting(4096))), label='say "é"')
    kernels = [event for event in json.loads(path.read_bytes()) if event.get("cat") == "kernel"]
    assert {event["args"]["label"] for event in kernels} == {'say "é"'}
    assert sum(event["args"].get("items", 0) for event in kernels) == 4096


def test_the_package_is_typed_and_has_the_librarys_version() -> None:
    assert (Path(clsched.__file__).parent / "py.typed").exists()
    assert importlib.metadata.version("clsched") == clsched.__version__


def test_the_manuals_examples_run(tmp_path: Path) -> None:
    pages = [ROOT / "README.md", ROOT / "docs" / "python.md"]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert len(blocks) > 1
    subprocess.run([sys.executable, "-c", "".join(blocks)], cwd=tmp_path, check=True)
