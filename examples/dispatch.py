"""Polls for tomorrow's forecast, and prints a schedule whenever it changes.

Usage: MELTEMI_KEY=KEY python examples/dispatch.py ASSET [ADDRESS]
"""

import os
import sys
import time

import httpx

POLL_SECONDS = 30


def poll(client: httpx.Client, asset: str, etag: str) -> tuple[dict | None, str]:
    """The forecast, or None if there is no new one for now."""
    try:
        response = client.get("/forecast/day-ahead", params={"asset": asset}, headers={"If-None-Match": etag})
    except httpx.TransportError:
        return None, etag
    if response.status_code in (304, 429, 503):
        return None, etag
    if response.is_error:
        sys.exit(response.json()["detail"])
    return response.json(), response.headers["ETag"]


def show(forecast: dict) -> None:
    print(f"Issued {forecast['issued_at']} for the gate at {forecast['gate_at']}: {forecast['status']}")
    for note in forecast["notes"]:
        print(" ", note)
    for point in forecast["points"]:
        print(f"{point['time']}  {point['value']:9.2f} {forecast['unit']}  ({point['p10']:.2f} to {point['p90']:.2f})")
    sys.stdout.flush()


if __name__ == "__main__":
    asset, address = [*sys.argv[1:], "http://127.0.0.1:8000"][:2]
    with httpx.Client(base_url=address, headers={"Authorization": f"Bearer {os.environ['MELTEMI_KEY']}"}) as client:
        etag = ""
        while True:
            forecast, etag = poll(client, asset, etag)
            if forecast:
                show(forecast)
            time.sleep(POLL_SECONDS)
