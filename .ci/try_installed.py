"""Use an installed ommatid as a newcomer would, in the current folder."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

COMMAND = Path(sys.executable).with_name("ommatid")
OPENER = build_opener(ProxyHandler({}))


def fetch(address):
    with OPENER.open(address, timeout=60) as response:
        return response.read()


subprocess.run([COMMAND, "demo"], check=True)
assert Path("ommatid-demo.png").exists()
subprocess.run([COMMAND, "demo", "nuclei"], check=True)
# These need the pretrained networks and the report's template, which are files in the package.
subprocess.run([COMMAND, "count", "plate", "-o", "out"], check=True)
assert "well-4.tif" in Path("out/report.html").read_text(encoding="utf-8")
subprocess.run([COMMAND, "train", "plate", "strokes", "--scribbles", "--effort", "instant", "-o", "m"], check=True)

with subprocess.Popen([COMMAND, "paint", "plate", "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
    try:
        address = next(line for line in server.stdout if line.startswith("Open ")).split()[1]
        for name in re.findall(r'(?:src|href)="([\w.-]+)"', fetch(address).decode()):
            assert fetch(address + name), name
        assert fetch(address + "api/image?image=0").startswith(b"BM")
        while "starting" in json.dumps(json.loads(fetch(address + "api/state"))):
            time.sleep(0.2)
    finally:
        server.terminate()
