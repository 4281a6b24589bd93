"""A forecasting desk's morning: renew tomorrow's forecast, adjust it, submit it, and watch it.

    MELTEMI_KEY=KEY python examples/dispatch.py island --submit --scale 08:00 14:00 0.8 'Strike at the smelter'

That needs a write key. With no options, a read key is enough, and it prints the forecast whenever it changes.
"""

import argparse
import os
import sys
import time

import httpx

POLL_SECONDS = 30
AS_THE_MARKET_TAKES_IT = {"resolution": "PT15M", "unit": "MWh"}


def checked(response: httpx.Response) -> dict:
    if response.is_error:
        sys.exit(response.json()["detail"])
    return response.json()


def show(forecast: dict) -> None:
    print(f"Issued {forecast['issued_at']} for the gate at {forecast['gate_at']}: {forecast['status']}")
    for note in forecast["notes"]:
        print(" ", note)
    for point in forecast["points"]:
        print(f"{point['time']}  {point['value']:9.2f} {forecast['unit']}  ({point['p10']:.2f} to {point['p90']:.2f})")


def morning(client: httpx.Client, asset: str, scalings: list[list[str]]) -> None:
    for alert in checked(client.get("/alerts", params={"asset": asset}))["items"]:
        print(f"{alert['severity']}: {alert['message']}")

    day = checked(client.get("/forecast/day-ahead", params={"asset": asset}))
    fresh = checked(client.post(f"/assets/{asset}/forecasts", json={"start": day["start"], "end": day["end"]}))
    date = day["days"][0]["date"]

    for start, end, factor, reason in scalings:
        terms = {"start": f"{date}T{start}", "end": f"{date}T{end}", "scale": float(factor), "reason": reason}
        checked(client.post(f"/assets/{asset}/adjustments", json=terms))

    terms = {"date": date, "forecast_id": fresh["id"]} | AS_THE_MARKET_TAKES_IT
    submission = checked(client.post(f"/assets/{asset}/submissions", json=terms))
    # These points are on record, so they are the ones to send to the market.
    show(submission)
    print(f"Submitted {submission['days'][0]['energy']:.1f} MWh", "after the gate" * submission["after_gate"])


def watch(client: httpx.Client, asset: str) -> None:
    """A webhook for `forecast.changed` tells of a move without polling."""
    etag = ""
    while True:
        try:
            response = client.get("/forecast/day-ahead", params={"asset": asset}, headers={"If-None-Match": etag})
            if response.status_code not in (304, 429, 503):
                show(checked(response))
                etag = response.headers["ETag"]
                alerts = client.get("/alerts", params={"asset": asset}).json().get("items", [])
                print(*(alert["message"] for alert in alerts if alert["kind"] == "forecast_moved"), flush=True)
        except httpx.TransportError as error:
            print(f"No answer, so trying again: {error}", file=sys.stderr)
        time.sleep(POLL_SECONDS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("asset")
    parser.add_argument("address", nargs="?", default="http://127.0.0.1:8000")
    parser.add_argument("--submit", action="store_true", help="renew and submit tomorrow before watching it")
    parser.add_argument("--scale", action="append", nargs=4, default=[], metavar=("FROM", "TO", "FACTOR", "REASON"))
    arguments = parser.parse_args()
    if arguments.scale and not arguments.submit:
        parser.error("--scale needs --submit")
    headers = {"Authorization": f"Bearer {os.environ['MELTEMI_KEY']}"}
    with httpx.Client(base_url=arguments.address, headers=headers, timeout=60) as client:
        if arguments.submit:
            morning(client, arguments.asset, arguments.scale)
        watch(client, arguments.asset)
