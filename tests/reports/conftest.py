import html
import json
import re

HOSTILE = '</script><img src=x onerror="window.hacked=1"><b id=injected>$x^$ {{ 7*7 }}'


def rows_in(report):
    """What the page's browser shows of each row."""
    data = data_in(report)
    return [{k: x for place in row["with"] for k, x in data["shared"][place].items()} | row for row in data["rows"]]


def data_in(report):
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', report.html)[1])


def text_of(report, part="main"):
    """The words of the page, or of the element with this id, as a reader has them."""
    pattern = r"<main>.*</main>" if part == "main" else rf'<(header|section) id="{part}">.*?</\1>'
    markup = re.sub(r"</?(bdi|b|a)\b[^>]*>", "", re.search(pattern, report.html, re.S)[0])
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())
