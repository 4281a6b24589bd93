"""How good an asset's forecasts were."""

from dataclasses import replace

import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.charts import error_chart, reliability_chart
from meltemi.measurements.readings.store import target_extent
from meltemi.metrics.scoring import ScoreQuery, Scoring, metrics_of
from meltemi.web import Document
from meltemi_models.basics.periods import DAY
from meltemi_models.evaluation.breakdown import Grouping, breakdown
from meltemi_models.scores import reliability


def accuracy_view(connection: sa.Connection, asset: Asset, query: ScoreQuery, now: int) -> Document:
    site, extent = asset.site, target_extent(connection, asset, now)
    if query.source == "replay" and extent and not query.end:
        # Replays are of the record, which may have ended long ago.
        query = replace(query, end=site.clock.text(extent[1] + 1))
    (scores,) = metrics_of(connection, asset, query, now=now)
    scoring = Scoring.of(connection, asset, query, now)
    outcomes, charts = scoring.by_gate(scoring.stored).known(), []
    if len(outcomes):
        groupings: list[Grouping] = ["day", "hour"] if site.step < DAY else ["day"]
        sides = {"served": outcomes}
        if scores["unadjusted_mae"] != scores["mae"]:
            alone = Scoring.of(connection, asset, replace(query, adjusted=False), now)
            sides["the model alone"] = alone.by_gate(alone.stored).known()
        for by in groupings:
            charts.append(error_chart(site, by, {name: breakdown(each, site, by) for name, each in sides.items()}))
        charts.append(error_chart(site, "lead", {"every issue": breakdown(scoring.every(), site, "lead")}))
        charts.append(reliability_chart({"served": reliability(outcomes)}))
    return {"scores": scores, "charts": charts}
