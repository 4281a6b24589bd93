"""Reading the console's pages, with a browser and without."""

import csv
import html
import json
import re


def press(page, *names):
    for name in names:
        page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def words(markup):
    without_charts = re.sub(r"<script.*?</script>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", without_charts)).split())


def text_of(api, path, **query):
    response = api.get(path, params=query)
    assert response.status_code == 200, words(response.text)
    return words(response.text)


def rows_of(markup):
    """The cells of every table row."""
    rows = re.findall(r"<tr.*?</tr>", markup, flags=re.DOTALL)
    return [[words(cell) for cell in re.findall(r"<t[hd][ >].*?</t[hd]>", row, flags=re.DOTALL)] for row in rows]


def charts_of(markup):
    """By title."""
    found = map(json.loads, re.findall(r'<script type="application/json">(.*?)</script>', markup))
    return {chart["title"]: chart for chart in found}


def trace_of(chart, name):
    """Its values by time."""
    (trace,) = (each for each in chart["data"] if each["name"] == name)
    return dict(zip(trace["x"], trace["y"], strict=True))


def csv_rows(response):
    assert response.status_code == 200, response.text
    return list(csv.DictReader(response.iter_lines()))
