"""A web application with the real Judoscale package, whose requests take 40 ms."""

import time

from flask import Flask
from judoscale.flask import Judoscale

app = Flask(__name__)
app.config["JUDOSCALE"] = {"REPORT_INTERVAL_SECONDS": 1}
Judoscale(app)


@app.get("/work")
def work() -> str:
    time.sleep(0.04)
    return "done"
