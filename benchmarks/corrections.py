"""The actions that it takes in Chromium to correct each draft to its labels and sign it, and the time of an edit.

python -m benchmarks.corrections FOLDER [KEPT]    # with labels.jsonl; the readings are kept in KEPT for the next run

An action is one click, drag or key. An outline with an IoU of 0.2 with a labelled box is that tooth, unresized.
"""

import json
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment

from opgnode.access import accounts
from opgnode.review import drafts
from opgnode.review.applying import apply
from opgnode.review.contradictions import contradictions
from opgnode.review.numbering import shifted
from opgnode.storage.ledger.queries import latest_jobs
from opgnode_models.geometry.boxes import box_iou
from opgnode_reporting import Tooth
from opgnode_reporting.view import centre
from tests.support import browser
from tests.support.console import PASSWORD, console
from tests.support.console_page import READER, chart_tooth, log_in, wait_until_editable
from tests.support.images import dicom
from tests.support.nodes import Bench

SAME_TOOTH_IOU = 0.2
STAMP_KEYS = {"caries": "1", "periapical": "2", "restoration": "3", "status": "6"}
"""By field, for the one value of each that the labels have."""
TIME_EDITS = """() => {
  window.shownAfterMs = [];
  let actedAt = 0;
  for (const type of ["keydown", "pointerup"]) addEventListener(type, (event) => (actedAt = event.timeStamp), true);
  const send = window.fetch;
  window.fetch = async (url, options) => {
    const began = actedAt;
    const answer = await send(url, options);
    const json = answer.json.bind(answer);
    const note = () => setTimeout(() => shownAfterMs.push(performance.now() - began));
    if (url.endsWith("saved-draft")) answer.json = () => json().finally(() => requestAnimationFrame(note));
    return answer;
  };
}"""


class Reader:
    """Corrects one open study with the page's quick edits, and counts the actions."""

    def __init__(self, clinic, page, job_id, labels):
        self.clinic, self.page, self.job_id, self.labels = clinic, page, job_id, labels
        self.actions = 0
        self.cpu_s = []
        self.selected = None
        self.drafted = self.report = clinic.report(job_id)
        self.devtools = page.context.new_cdp_session(page)
        self.devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def press(self, *keys):
        for key in keys:
            self.actions += 1
            self.page.keyboard.press(key)

    def click(self, number):
        self.actions += 1
        chart_tooth(self.page, number).click()

    def select(self, tooth):
        if self.selected != tooth.id:
            self.click(tooth.fdi)
        self.selected = tooth.id

    def cpu_now_s(self):
        """Of this process, which is the node, and of the page's thread."""
        metrics = {one["name"]: one["value"] for one in self.devtools.send("Performance.getMetrics")["metrics"]}
        return time.process_time() + metrics["TaskDuration"]

    def edit(self, act, *arguments):
        began_s = self.cpu_now_s()
        with self.page.expect_response("**/saved-draft") as answer:
            act(*arguments)
        assert answer.value.ok, answer.value.text()
        self.page.evaluate("new Promise(requestAnimationFrame)")
        self.cpu_s.append(self.cpu_now_s() - began_s)
        self.report = apply(self.drafted, drafts.load(self.clinic.ledger, self.job_id, READER).edits)

    def matches(self):
        """Return the labelled number of each natural tooth that has one, by its ID."""
        teeth = [tooth for tooth in self.report.teeth if tooth.kind == "tooth"]
        labelled = self.labels["teeth"]
        if not (teeth and labelled):
            return {}
        overlaps = box_iou([tooth.box for tooth in teeth], [one["box"] for one in labelled])
        pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
        return {teeth[i].id: Tooth(labelled[j]["fdi"]) for i, j in pairs if overlaps[i, j] >= SAME_TOOTH_IOU}

    def correct_teeth(self):
        matches = self.matches()
        for tooth in self.report.teeth:
            if tooth.kind == "tooth" and tooth.id not in matches:
                self.select(tooth)
                self.edit(self.press, "Delete")
        self.correct_numbers()
        for labelled in self.labels["teeth"]:
            if labelled["fdi"] not in self.matches().values():
                self.add_tooth(labelled["box"])
        self.correct_numbers()

    def correct_numbers(self):
        while wrong := [one for one in self.report.teeth if self.matches().get(one.id, one.fdi) != one.fdi]:
            gain, tooth, key = max(self.shifts(), key=lambda shift: shift[0], default=(0, None, None))
            if gain > 0:
                self.select(tooth)
                self.edit(self.press, key)
            else:
                self.select(wrong[0])
                self.edit(self.press, "n", *self.matches()[wrong[0].id], "Enter")

    def shifts(self):
        """Yield each possible shift, after the number of places by which it brings teeth nearer to their labels."""
        matches = self.matches()
        wanted = {tooth.fdi: matches[tooth.id].column for tooth in self.report.teeth if tooth.id in matches}
        taken = [tooth.fdi for tooth in self.report.teeth]
        for tooth in self.report.teeth:
            for key, towards in ((",", "right"), (".", "left")):
                moves = [(old, new) for old, new in shifted(tooth.fdi, towards, taken).items() if old in wanted]
                yield (
                    sum(abs(old.column - wanted[old]) - abs(new.column - wanted[old]) for old, new in moves),
                    tooth,
                    key,
                )

    def add_tooth(self, box):
        stage = self.page.locator(".stage").bounding_box()
        scale = stage["width"] / self.report.source.view.columns
        mouse = self.page.mouse

        def on_screen(x, y):
            return stage["x"] + scale * x, stage["y"] + scale * y

        def drag():
            self.actions += 1
            mouse.move(*on_screen(*box[:2]))
            mouse.down()
            mouse.move(*on_screen(*box[2:]))
            mouse.up()

        def shift_click():
            self.actions += 1
            self.page.keyboard.down("Shift")
            with self.page.expect_response("**/missed-tooth") as answer:
                mouse.click(*on_screen(*centre(box)))
            self.page.keyboard.up("Shift")
            if answer.value.json() is None:
                self.page.wait_for_selector(".picked", state="attached")
                drag()

        self.edit(shift_click)
        self.selected = None

    def wrong_findings(self, report):
        assessed = set(map(tuple, self.labels.get("assessed") or ()))
        stated = {finding.triple for finding in report.findings if finding.triple[1:] in assessed}
        return sorted(stated ^ set(map(tuple, self.labels.get("findings") or ())))

    def correct_findings(self):
        wrong = self.wrong_findings(self.report)
        for field in dict.fromkeys(field for _, field, _ in wrong):
            self.press(STAMP_KEYS[field])
            for location in (location for location, other, _ in wrong if other == field):
                self.edit(self.click, location)

    def settle(self):
        """Reject what contradicts the labels' findings, such as a gap where they have caries."""
        labelled = set(map(tuple, self.labels.get("findings") or ()))
        for location in dict(contradictions(self.report)):
            self.press("Escape")
            self.click(location)
            for finding in self.report.findings_at(location):
                if finding.triple not in labelled and location in dict(contradictions(self.report)):
                    self.actions += 1
                    name = re.compile(f"Reject {location} .*{finding.term.words}", re.IGNORECASE)
                    self.edit(self.page.get_by_role("button", name=name).click)

    def sign(self):
        """Return whether the signed report is as it was labelled."""
        with self.page.expect_response("**/signature*") as answer:
            self.press("s", "Space", "Enter")
        assert answer.value.ok, answer.value.text()
        self.page.wait_for_url(lambda url: not url.endswith(f"#job/{self.job_id}"))
        signed = self.clinic.report(self.job_id)
        numbers = {one["fdi"] for one in self.labels["teeth"] or ()}
        has_teeth = self.labels["teeth"] is None or set(signed.natural_teeth) == numbers
        return has_teeth and not self.wrong_findings(signed)


def read_cases(clinic, folder, cases):
    """Have the node read those that it has not read in an earlier run."""
    for labels in cases[len(latest_jobs(clinic.ledger, limit=len(cases))) :]:
        pixels = np.asarray(Image.open(folder / labels["file"]).convert("L"))
        clinic.read(dicom(pixels, PatientID=labels["file"]))


def correct_cases(clinic, cases):
    """Print a line for each study. Return the actions of each, and the wall and CPU times of all edits."""
    actions, cpu_ms = [], []
    with console(clinic) as url, browser.chromium() as chromium:
        page = chromium.new_page(viewport={"width": 1366, "height": 657})
        page.set_default_timeout(browser.TIMEOUT_MS)
        page.goto(url)
        log_in(page)
        page.wait_for_selector(".worklist td")
        page.evaluate(TIME_EDITS)
        for job_id, labels in reversed(list(enumerate(cases, 1))):
            page.goto(f"{url}/#job/{job_id}")
            browser.expect(page.locator(".patient")).to_contain_text(f"ID {labels['file']}")
            wait_until_editable(page)
            width_px = page.locator(".stage").bounding_box()["width"]
            reader = Reader(clinic, page, job_id, labels)
            if labels["teeth"] is not None:
                reader.correct_teeth()
            reader.correct_findings()
            reader.settle()
            outcome = "" if reader.sign() else ", and differs from its labels"
            print(f"{labels['file']:18} {width_px:.0f} px wide, {reader.actions} actions{outcome}", flush=True)
            actions.append(reader.actions)
            cpu_ms += [1000 * seconds for seconds in reader.cpu_s]
        wall_ms = page.evaluate("shownAfterMs")
    return actions, wall_ms, cpu_ms


def main(folder, kept=None):
    """Print the median and the worst of the actions, and of the times of an edit."""
    cases = [json.loads(line) for line in (folder / "labels.jsonl").read_text().splitlines()]
    with tempfile.TemporaryDirectory() as scratch:
        kept = kept or Path(scratch, "kept")
        read_cases(Bench(kept), folder, cases)
        clinic = Bench(shutil.copytree(kept, Path(scratch, "clinic")), organisation="Example Dental")
        accounts.add(clinic.ledger, READER, "Reader", PASSWORD)
        actions, wall_ms, cpu_ms = correct_cases(clinic, cases)
    print(f"actions: median {median(actions):g}, worst {max(actions)}, in {len(actions)} studies")
    for name, times_ms in (("time to the screen", wall_ms), ("CPU time", cpu_ms)):
        middle, late = np.percentile(times_ms, [50, 95])
        print(f"an edit's {name}: median {middle:.0f} ms, 95th percentile {late:.0f} ms, of {len(times_ms)}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
