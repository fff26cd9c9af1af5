import json
import re

HOSTILE = '</script><img src=x onerror="window.hacked=1"><b id=injected>$x^$ {{ 7*7 }}'


def rows_in(report):
    """What the page's browser shows of each deliberation."""
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', report.html)[1])
