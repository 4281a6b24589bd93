"""Public holidays and weekends, by country."""

from functools import lru_cache

from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import day_number

# Where the days that every region shares leave out some that most people have off.
USUAL_REGIONS = dict.fromkeys(("GB", "GBR", "UK"), "ENG")


@lru_cache(maxsize=4096)
def public_holidays(country: str, subdivision: str | None, year: int) -> tuple[dict[int, str], frozenset[int]]:
    """The name of each holiday by day number, and the weekdays of the weekend."""
    import holidays  # slow to import, and only assets with a country need it

    # ISO 3166-2 writes a subdivision with its country.
    region = subdivision.upper().removeprefix(f"{country}-") if subdivision and "-" in subdivision[:4] else subdivision
    try:
        # Some days, such as Sweden's Midsummer Eve, are off for nearly everyone though no law says so.
        categories = {"public", "de_facto"}.intersection(holidays.country_holidays(country).supported_categories)
        days = holidays.country_holidays(
            country, region or USUAL_REGIONS.get(country), years=year, language="en_US", categories=categories
        )
    except (NotImplementedError, TypeError):
        if subdivision:
            public_holidays(country, None, year)
            raise BadRequestError("subdivision", f"{subdivision!r} is not an ISO 3166-2 code in {country}") from None
        raise BadRequestError(
            "country", f"no holidays are known for {country!r}; use an ISO 3166 code, such as GR"
        ) from None
    return {day_number(day): name for day, name in days.items()}, frozenset(days.weekend)
