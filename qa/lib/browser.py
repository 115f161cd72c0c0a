"""Drives headless Chromium, which has no network, through its DevTools pipe.

As a command, it takes a picture of the top of a page: browser.py PAGE PICTURE WIDTH HEIGHT
"""

import base64
import json
import os
import select
import subprocess
import sys
import tempfile
from typing import Any, Optional

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-extensions --disable-dev-shm-usage
    --hide-scrollbars --remote-debugging-pipe""".split()
PATIENCE_S = 120

Point = dict[str, float]

# What tests can call in a page.
HELPERS = """
window.sections = () => [...document.querySelectorAll("section.chart")];
window.chart = title => sections().find(s => s.querySelector("h2").textContent === title);
window.valuesOf = (title, label) => {
    const { plot } = chart(title);
    return plot.data[plot.series.findIndex(s => s.label === label)];
};
window.valueAt = (title, label, time) => valuesOf(title, label)[chart(title).plot.valToIdx(time)];
// From a copy, since Chromium complains of reading the chart's own canvas.
window.pixels = (plot, left, top, width, height) => {
    const copy = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    copy.drawImage(plot.ctx.canvas, -Math.round(left), -Math.round(top));
    return copy.getImageData(0, 0, width, height).data;
};
window.pixelAt = (title, time, value) => {
    const { plot } = chart(title);
    const [x, y] = [plot.valToPos(time, "x", true), plot.valToPos(value, "y", true)];
    return [...pixels(plot, x, y, 1, 1)];
};
window.rowsAt = (title, time) => chart(title).rows.map(({ name, cells }) =>
    [name, ...cells.filter(c => c.from <= time && time < c.until).map(c => c.share)].join(" "));
window.ranges = () => [...new Set(sections().filter(s => s.plot).map(({ plot }) =>
    [plot.scales.x.min, plot.scales.x.max].map(at => Math.round(at / 100) * 100).join(" to ")))];
window.isBlank = title => {
    const { plot } = chart(title);
    if (!plot) return false;
    const { left, top, width, height } = plot.bbox;
    const data = pixels(plot, left, top, width, height);
    const grid = getComputedStyle(document.body).getPropertyValue("--grid").trim();
    const differs = at => [0, 1, 2].some(part =>
        Math.abs(data[at + part] - parseInt(grid.substr(1 + 2 * part, 2), 16)) > 4);
    return !data.some((alpha, i) => i % 4 === 3 && alpha > 99 && differs(i - 3));
};
window.overflow = () => document.documentElement.scrollWidth - screen.width;
window.settled = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
"""


class Browser:
    def __init__(self) -> None:
        self.scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        folder = self.scratch.name
        is_root = os.geteuid() == 0
        command = ["unshare", "-n" if is_root else "-cn", "chromium", *FLAGS]
        command += [f"--user-data-dir={folder}/profile"] + ["--no-sandbox"] * is_root
        self.log = open(f"{folder}/chromium.log", "a+")
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 0</dev/null 1>&2', "sh", *command],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log, bufsize=0,
            env={**os.environ, "HOME": folder, "TMPDIR": folder})
        self.unread, self.last_id, self.session = b"", 0, None
        self.url, self.events = None, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)["sessionId"]
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.stdin.close()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
        self.log.close()
        self.scratch.cleanup()

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.unread:
            ready = select.select([self.process.stdout], [], [], PATIENCE_S)[0]
            piece = self.process.stdout.read(1 << 20) if ready else b""
            if not piece:
                self.log.seek(0)
                raise RuntimeError(f"Chromium does not answer:\n{self.log.read()}")
            self.unread += piece
        message, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(message)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: object) -> dict[str, Any]:
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params}
        if self.session:
            request["sessionId"] = self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while True:
            message = self.receive()
            if message.get("id") == self.last_id:
                if "error" in message:
                    raise RuntimeError(f"{method}: {message['error']}")
                return message["result"]

    def open(self, path: str, width: int = 1200, dark: bool = False, phone: bool = False,
             script: bool = True) -> None:
        self.check()
        self.call("Emulation.setDeviceMetricsOverride", width=375 if phone else width, height=900,
                  screenWidth=375 if phone else width, screenHeight=900,
                  deviceScaleFactor=2 if phone else 1, mobile=phone)
        self.call("Emulation.setTouchEmulationEnabled", enabled=phone, maxTouchPoints=2)
        self.call("Emulation.setScriptExecutionDisabled", value=not script)
        self.set_dark(dark)
        self.url, self.events = f"file://{os.path.abspath(path)}", []
        self.call("Page.navigate", url=self.url)
        while not any(event["method"] == "Page.loadEventFired" for event in self.events):
            self.receive()
        self.ask(HELPERS)
        if script:
            self.settle()

    def set_dark(self, dark: bool) -> None:
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])

    def ask(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{expression}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def settle(self) -> None:
        self.ask("settled()")

    def texts(self, selector: str, within: str = "document") -> list[str]:
        found = self.ask(f"[...{within}.querySelectorAll({selector!r})].map(e => e.innerText)")
        return [" ".join(text.split()) for text in found]

    def legend(self, title: str) -> str:
        return "; ".join(filter(None, self.texts(".legend > *", f"chart({title!r})")))

    def highest(self, title: str, label: str) -> float:
        """The top of the band behind a line."""
        return self.ask(f"Math.max(...valuesOf({title!r}, {label + ', highest'!r}))")

    def choose(self, option: str) -> None:
        self.ask(f"""{{ const menu = document.querySelector("select");
            menu.value = {option!r}; menu.dispatchEvent(new Event("change")); }}""")
        self.settle()

    def place(self, title: str, time: float, depth: float = 0.5) -> Point:
        """Scrolls to a chart, and gives the point at a time and so far down it."""
        return self.ask(f"""{{ const {{ plot }} = chart({title!r});
            plot.over.scrollIntoView({{ block: "center" }});
            const box = plot.over.getBoundingClientRect();
            settled().then(() => ({{ x: box.left + plot.valToPos({time}, "x"),
                                     y: box.top + box.height * {depth} }})) }}""")

    def mouse(self, kind: str, point: Point, **details: object) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", **point, **details)
        self.settle()

    def drag(self, first: Point, last: Point, clicks: int = 1) -> None:
        self.mouse("Moved", first)
        self.mouse("Pressed", first, button="left", buttons=1, clickCount=clicks)
        if last != first:
            self.mouse("Moved", last, button="left", buttons=1)
        self.mouse("Released", last, button="left", clickCount=clicks)

    def touch(self, *postures: list[Point]) -> None:
        """Each posture is the points of all fingers."""
        for i, points in enumerate([*postures, []]):
            kind = "Start" if i == 0 else "Move" if points else "End"
            fingers = [{**point, "id": number} for number, point in enumerate(points)]
            self.call("Input.dispatchTouchEvent", type=f"touch{kind}", touchPoints=fingers)
            self.settle()

    def complaints(self) -> list[str]:
        """Console messages, exceptions, dialogs, and requests for anything but the page."""
        found = []
        for event in self.events:
            method, details = event["method"], event["params"]
            if method == "Network.requestWillBeSent":
                if details["request"]["url"] not in (self.url, "data:,"):
                    found.append(f"request for {details['request']['url']}")
            elif method in ("Runtime.consoleAPICalled", "Runtime.exceptionThrown",
                            "Log.entryAdded", "Page.javascriptDialogOpening"):
                found.append(f"{method} {json.dumps(details)[:600]}")
        return found

    def check(self) -> None:
        if self.url and self.complaints():
            raise RuntimeError(f"{self.url}: " + "\n".join(self.complaints()))

    def show(self, *selectors: str) -> None:
        for selector in selectors:
            for text in self.texts(selector):
                print(text)

    def show_charts(self, *titles: str) -> None:
        """Of all, or of those named: the heading and the legend. Fails if one is not painted."""
        for title in titles or self.texts("section.chart h2"):
            print(*self.texts(".heading", f"chart({title!r})"), *filter(None, [self.legend(title)]),
                  sep=" | ")
            if self.ask(f"isBlank({title!r})"):
                raise RuntimeError(f"{title} is blank")

    def screenshot(self, path: str, height: Optional[int] = None) -> None:
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        clip = {**size, "height": height or size["height"], "scale": 1}
        picture = self.call("Page.captureScreenshot", captureBeyondViewport=True, clip=clip)
        with open(path, "wb") as file:
            file.write(base64.b64decode(picture["data"]))


if __name__ == "__main__":
    with Browser() as browser:
        browser.open(sys.argv[1], int(sys.argv[3]))
        browser.screenshot(sys.argv[2], int(sys.argv[4]))
