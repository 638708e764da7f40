"""sweep.html: a heat map of a sweep's scores."""

from emotorch.evaluation.sweep import JobRecord, swept_keys
from emotorch.reports.page import Cell, Page, percent

OPTIMISTIC = (
    "The best cell's score is optimistic: it was picked by looking at the test folds. "
    "To report a figure for those settings, test them on speakers that this sweep did not see."
)


def _heat_maps(page: Page, records: list[JobRecord], keys: list[str], best: JobRecord) -> None:
    *outer, down, across = ["", *keys] if len(keys) == 1 else keys
    lowest = min(record.uar for record in records if record.uar is not None)

    def cell(record: JobRecord | None) -> Cell:
        if record is None or record.uar is None:
            return Cell("failed" if record else "")
        heat = 0.08 + 0.85 * (record.uar - lowest) / max((best.uar or 0) - lowest, 0.02)
        return Cell(f"{100 * record.uar:.1f}", heat, f"{record.job}/report.html", record is best)

    cells = {tuple(record.overrides.get(key, "") for key in (*outer, down, across)): record for record in records}
    rows, columns = (list(dict.fromkeys(place[n] for place in cells)) for n in (-2, -1))
    for fixed in dict.fromkeys(place[:-2] for place in cells):
        where = "".join(f", {key}={value}" for key, value in zip(outer, fixed, strict=True))
        page.table(
            [f"{down} ↓ {across} →" if down else across, *columns],
            [[row or "UAR", *(cell(cells.get((*fixed, row, column))) for column in columns)] for row in rows],
            caption=f"UAR in percent{where}. Each cell leads to its job's report.",
        )


def sweep_page(records: list[JobRecord], *, corpus: str, command: str) -> Page:
    keys, scored = swept_keys(records), [record for record in records if record.uar is not None]
    page = Page(f"Sweep on {corpus}", f"{len(records)} jobs, of which {len(records) - len(scored)} failed")

    def label(record: JobRecord) -> str:
        return " ".join(f"{key}={record.overrides.get(key, '')}" for key in keys)

    if scored:
        best = max(scored, key=lambda record: record.uar or 0)
        page.tiles([("Best UAR", percent(best.uar or 0), label(best))])
        page.notes([OPTIMISTIC])
        if keys:
            _heat_maps(page, records, keys, best)
    page.heading("Jobs")
    rows = [[r.job, label(r), "" if r.uar is None else percent(r.uar), f"{r.seconds:.0f} s", r.error] for r in records]
    page.table(["Job", "Overrides", "UAR", "Time", "Error"], rows)
    page.heading("To reproduce it")
    page.code(command)
    return page
