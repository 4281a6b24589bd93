"""Exports in the layouts of grid operators, weather services, historians and loggers. The numbers are made up."""

from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meltemi.problems import Invalid, Problem
from meltemi_models.site import Site
from support.files import read


def site(kind, timezone, resolution, unit, **more):
    return Site(kind=kind, timezone=timezone, resolution=resolution, unit=unit, **more)


BERLIN = site("load", "Europe/Berlin", "PT1H", "MW")
LONDON = site("load", "Europe/London", "PT30M", "MW")
TEXAS = site("load", "America/Chicago", "PT1H", "MW")
SYDNEY = site("load", "Australia/Sydney", "PT30M", "kW")
ON_UTC = site("load", "UTC", "PT1H", "MW")
TURBINE = site("wind", "UTC", "PT10M", "kW", capacity=2000)
HOURLY = TURBINE.changed(resolution="PT1H")
WELL = site("aquifer", "UTC", "P1D", "m", reference_level=50.0)
RIVER = site("inflow", "UTC", "P1D", "m3/s")
HUDSON = site("inflow", "America/New_York", "PT1H", "m3/s")


def numbered(count, row, first=1):
    return "".join(f"\n{row.format(n=n)}" for n in range(first, first + count))


def across(cells):
    return ",".join(map(str, cells))


HALF_HOURS = [f"{minute // 60}:{minute % 60:02}" for minute in range(0, 1440, 30)]
DAILY_LEGEND = (
    "# Station values\n# YYYYMMDD : Date (YYYY=year MM=month DD=day)\n"
    "# HH   : Time (HH hour, UT. 12 UT=13 MET). Hour 05 runs from 04.00 UT to 5.00 UT\n"
    "# T    : Temperature (in 0.1 degrees Celsius) at 1.50 m\n# Q    : Global radiation (in J/cm2) in the hour\n"
    "# RH   : Precipitation amount (in 0.1 mm) (-1 for <0.05 mm)\n# N    : Cloud cover (in octants)\n"
    "# STN,YYYYMMDD,   HH,    T,    Q,   RH,    N\n\n"
    "  260,20250714,   23,  171,   36,   -1,    4\n  260,20250714,   24,  165,   72,   12,    8\n"
)
GAUGE = (
    "# retrieved: 2025-08-01 10:00:00 EDT\n#\n#    TS_ID   Parameter Description\n"
    "#    11      00060     Discharge, cubic feet per second\n#    12      00065     Gage height, feet\n#\n"
    "agency_cd\tsite_no\tdatetime\ttz_cd\t11_00060\t11_00060_cd\t12_00065\t12_00065_cd\n5s\t15s\t20d\t6s\t14n\t10s\t14n\t10s\n"
    "USGS\t0001\t2025-11-02 01:00\tEST\t200\tP\t2.2\tP\nUSGS\t0001\t2025-11-02 01:00\tEDT\t100\tP\t2.1\tP\n"
    "USGS\t0001\t2025-11-02 02:00\tEST\tIce\tP\t2.3\tP\n"
)
TAGS = (
    "TagName,DateTime,Value,Units,Quality\nT1.Power,2025-07-14 00:00:03,0.6,MW,192\n"
    "T1.WindSpeed,2025-07-14 00:00:17,36,km/h,192\nT1.State,2025-07-14 00:00:20,Run,,192\n"
    "T1.Power,2025-07-14 00:10:03,0,MW,0\nT1.WindSpeed,2025-07-14 00:10:17,18,km/h,192\n"
    "T1.Power,2025-07-14 00:20:03,0.7,MW,192\n"
)

# The file, its asset and options, the variable, its first time in UTC, the minutes between rows, and its values.
READ = {
    "ranges with the clock named in the repeated hour": (
        '"MTU (CET/CEST)","Area","Actual Total Load (MW)","Day-ahead Total Load Forecast (MW)"\n'
        '"26/10/2025 01:00:00 - 26/10/2025 02:00:00 (CEST)","BZN|X","1","9"\n'
        '"26/10/2025 02:00:00 (CEST) - 26/10/2025 02:00:00 (CET)","BZN|X","2","9"\n'
        '"26/10/2025 02:00:00 (CET) - 26/10/2025 03:00:00","BZN|X","3","9"\n'
        '"26/10/2025 03:00:00 - 26/10/2025 04:00:00","BZN|X","n/e","9"',
        ON_UTC, {}, "load", "2025-10-25 23:00", 60, [1, 2, 3],
    ),
    "ranges that list the skipped hour": (
        '"Time (CET/CEST)","Day-ahead Total Load Forecast [MW] - BZN|X","Actual Total Load [GW] - BZN|X"\n'
        '"30.03.2025 01:00 - 30.03.2025 02:00","9","1"\n"30.03.2025 02:00 - 30.03.2025 03:00","",""\n'
        '"30.03.2025 03:00 - 30.03.2025 04:00","9","2"',
        BERLIN, {}, "load", "2025-03-30 00:00", 60, [1000, 2000],
    ),
    "ISO ranges": (
        "interval,load\n2025-07-14T00:00Z/2025-07-14T01:00Z,1\n2025-07-14T01:00Z/2025-07-14T02:00Z,2",
        BERLIN, {}, "load", "2025-07-14 00:00", 60, [1, 2],
    ),
    "a date with a start and an end": (
        "Datum;Anfang;Ende;Last [MWh]\n14.07.2025;00:00;00:15;1\n14.07.2025;00:15;00:30;2",
        BERLIN, {"column": ["Last:load"]}, "load", "2025-07-13 22:00", 15, [4, 8],
    ),
    "46 settlement periods": (
        "SettlementDate,SettlementPeriod,Demand" + numbered(46, "30-MAR-2025,{n},{n}") + "\n31-MAR-2025,1,47",
        LONDON, {}, "load", "2025-03-30 00:00", 30, range(1, 48),
    ),
    "50 settlement periods on an hourly asset": (
        "Settlement Date,SP,Demand" + numbered(50, "26/10/2025,{n},{n}"),
        LONDON.changed(resolution="PT1H"), {}, "load", "2025-10-25 23:00", 30, range(1, 51),
    ),
    "100 quarter-hours": (
        "Date,Period,Energy (MWh)" + numbered(100, "2025-10-26,{n},1"),
        BERLIN, {}, "load", "2025-10-25 22:00", 15, [4] * 100,
    ),
    "periods beside their start": (
        "Dataset,PublishTime,StartTime,SettlementDate,SettlementPeriod,Demand\n"
        "INDO,2025-07-13T23:30:00Z,2025-07-13T23:00:00Z,2025-07-14,1,1\n"
        "INDO,2025-07-14T00:00:00Z,2025-07-13T23:30:00Z,2025-07-14,2,2",
        LONDON, {}, "load", "2025-07-13 23:00", 30, [1, 2],
    ),
    "25 numbered hours": (
        "Fecha;Hora;Demand" + numbered(25, "26/10/2025;{n};{n}"),
        BERLIN, {"label": "end"}, "load", "2025-10-25 22:00", 60, range(1, 26),
    ),
    "23 numbered hours": (
        "Date,HE,Demand" + numbered(23, "2025-03-30,{n},{n}"),
        BERLIN, {}, "load", "2025-03-29 23:00", 60, range(1, 24),
    ),
    "hours ending, with a flag for the repeated one": (
        "OperDay,HourEnding,COAST,TOTAL,DSTFlag\n11/02/2025,01:00,9,1,N\n11/02/2025,02:00,9,2,N\n"
        "11/02/2025,02:00,9,3,Y\n11/02/2025,03:00,9,4,N",
        TEXAS, {"column": ["TOTAL:load"], "dayfirst": False}, "load", "2025-11-02 05:00", 60, [1, 2, 3, 4],
    ),
    "hours ending in spring": (
        "Hour Ending,Load\n03/09/2025 01:00,1\n03/09/2025 02:00,2\n03/09/2025 04:00,3",
        TEXAS, {"dayfirst": False}, "load", "2025-03-09 06:00", 60, [1, 2, 3],
    ),
    "quarters of numbered hours": (
        "DeliveryDate,DeliveryHour,DeliveryInterval,Load" + numbered(4, "07/14/2025,1,{n},{n}") + "\n07/14/2025,2,1,5",
        TEXAS, {}, "load", "2025-07-14 05:00", 15, range(1, 6),
    ),
    "a zone for each row": (
        '"Time Stamp","Time Zone","Name","PTID","Load"\n"01/14/2025 00:00:00","EST","N.Y.C.",61761,1\n'
        '"01/14/2025 00:00:00","EST","WEST",61752,9\n"01/14/2025 00:05:00","EST","N.Y.C.",61761,2',
        ON_UTC, {"where": ["Name:N.Y.C."]}, "load", "2025-01-14 05:00", 5, [1, 2],
    ),
    "records between a first and a last line": (
        "C,NEMP.WORLD,DISPATCH,AEMO,PUBLIC,2025/07/14,00:05:00,1,,1\n"
        "I,DISPATCH,REGIONSUM,4,SETTLEMENTDATE,REGIONID,TOTALDEMAND\n"
        'D,DISPATCH,REGIONSUM,4,"2025/07/14 00:05:00",NSW1,1\nD,DISPATCH,REGIONSUM,4,"2025/07/14 00:10:00",NSW1,2\n'
        'C,"END OF REPORT",5',
        SYDNEY, {"column": ["SETTLEMENTDATE:time", "TOTALDEMAND:load (MW)"], "label": "end", "timezone": "+10:00"},
        "load", "2025-07-13 14:00", 5, [1000, 2000],
    ),
    "a day to a row, by interval ends": (
        f"Customer,Category,date,{across([*HALF_HOURS[1:], '0:00'])},Total,UOM\n"
        f"7,GC,14/07/2025,{across(range(48))},1128,kWh\n7,GG,14/07/2025,{across([0] * 48)},0,kWh",
        SYDNEY, {"where": ["Category:GC"]}, "load", "2025-07-13 14:00", 30, range(0, 96, 2),
    ),
    "a day to a row, by numbered periods": (
        f"Date,{across(f'P{n}' for n in range(1, 51))}\n2025-10-25,{across(range(48))},,\n"
        f"2025-10-26,{across(range(48, 98))}",
        LONDON, {}, "load", "2025-10-24 23:00", 30, range(98),
    ),
    "a day to a row, by hours ending": (
        f"Date,{across(f'HE{n:02}' for n in range(1, 25))}\n2025-03-09,0,1,,{across(range(2, 23))}",
        TEXAS, {}, "load", "2025-03-09 06:00", 60, range(23),
    ),
    "a month to a row": (
        f"Year,Month,{across(range(1, 32))}\n2025,2,{across(range(28))},,,\n2025,3,{across(range(28, 59))}",
        RIVER, {}, "inflow", "2025-02-01 00:00", 1440, range(59),
    ),
    "a year to a row, under a title with the unit": (
        f"Vazões naturais (l/s)\nANO,JAN,FEV,MAR,ABR,MAI,JUN,JUL,AGO,SET,OUT,NOV,DEZ,MÉDIA\n"
        f"2024{',' * 7}1000,2000,,,,,9",
        RIVER, {}, "inflow", "2024-07-01 00:00", 31 * 1440, [1, 2],
    ),
    "year to minute in columns, under a table of facts": (
        "Source,Latitude,Time Zone,Elevation\nModel,39.7,-7,1800\nYear,Month,Day,Hour,Minute,Load\n"
        "2025,7,14,0,0,1\n2025,7,14,0,30,2",
        BERLIN, {}, "load", "2025-07-14 07:00", 30, [1, 2],
    ),
    "days of the year": (
        "YEAR,DOY,Flow\n2024,60,1\n2024,61,2", RIVER, {}, "inflow", "2024-02-29 00:00", 1440, [1, 2],
    ),
    "a legend's clock and tenths": (
        DAILY_LEGEND, BERLIN, {"column": ["T:temperature", "RH:precipitation"], "label": "end"},
        "temperature", "2025-07-14 22:00", 60, [17.1, 16.5],
    ),
    "a legend's trace of rain": (
        DAILY_LEGEND, BERLIN, {"column": ["YYYYMMDD:time", "RH:precipitation"], "label": "end"},
        "precipitation", "2025-07-14 22:00", 60, [0, 1.2],
    ),
    "a legend's energy for each area": (
        DAILY_LEGEND, BERLIN, {"column": ["Q:radiation", "RH:"], "label": "end"},
        "radiation", "2025-07-14 22:00", 60, [100, 200],
    ),
    "a legend's eighths": (
        DAILY_LEGEND, BERLIN, {"column": ["N:cloud_cover", "RH:"], "label": "end"},
        "cloud_cover", "2025-07-14 22:00", 60, [50, 100],
    ),
    "twelve digits": (
        "STATIONS_ID;MESS_DATUM;  QN;TT_10;eor\n 44;202507140000; 3; 10.5;eor\n 44;202507140010; 3; 11.5;eor",
        BERLIN, {"column": ["MESS_DATUM:time", "TT_10:temperature"], "timezone": "UTC"},
        "temperature", "2025-07-14 00:00", 10, [10.5, 11.5],
    ),
    "an offset in seconds above the header": (
        "latitude,longitude,utc_offset_seconds,timezone,timezone_abbreviation\n28.6,77.2,19800,Asia/Kolkata,GMT+5:30\n\n"
        "time,temperature_2m (°F)\n2025-07-14T00:00,50\n2025-07-14T01:00,59",
        BERLIN, {}, "temperature_2m", "2025-07-13 18:30", 60, [10, 15],
    ),
    "remarks on clock, ends and unit": (
        "Meter report\nExported 2025-08-01 10:00 CEST\nAll times are in UTC and mark the end of the interval\n"
        "Values in kWh\ntime,load\n2025-07-14 00:15,250\n2025-07-14 00:30,500",
        BERLIN, {}, "load", "2025-07-14 00:00", 15, [1, 2],
    ),
    "remarks that say nothing of the rows": (
        "North farm (10 MW)\nRated power (MW),2\nExport time (UTC),2025-08-01 10:00\nPeriod end,2025-07-15\n"
        "time,power\n2025-07-14 02:00,1\n2025-07-14 02:10,2",
        TURBINE.changed(timezone="Europe/Berlin"), {}, "power", "2025-07-14 00:00", 10, [1, 2],
    ),
    "a row of units above the header": (
        "Unit,kW,°F\ntime,load,temperature\n2025-07-14 00:00,1000,50", ON_UTC, {}, "load", "2025-07-14 00:00", 0, [1],
    ),
    "a gauge's codes, described in comments": (
        GAUGE, HUDSON, {}, "inflow", "2025-11-02 05:00", 60, [2.8316847, 5.6633693],
    ),
    "a depth, described in comments": (
        "#    TS   parameter   statistic   Description\n"
        "#    21   72019       00003       Depth to water level, feet below land surface (Mean)\n"
        "agency_cd\tdatetime\t21_72019_00003\t21_72019_00003_cd\n5s\t20d\t14n\t10s\nUSGS\t2025-07-14\t10\tA",
        WELL, {}, "head", "2025-07-14 00:00", 0, [46.952],
    ),
    "tags, as power": (TAGS, TURBINE, {"long": "TagName:Value"}, "power", "2025-07-14 00:00:03", 20, [600, 700]),
    "tags, as wind": (TAGS, TURBINE, {"long": "TagName:Value"}, "wind_speed", "2025-07-14 00:00:17", 10, [10, 5]),
    "tags, renamed": (
        "time;name;value\n2025-07-14 00:00;W12;1\n2025-07-14 00:00;X;9\n2025-07-14 00:10;W12;2\n2025-07-14 00:10;X;9",
        TURBINE, {"long": "name:value", "column": ["W12:power (MW)"]}, "power", "2025-07-14 00:00", 10, [1000, 2000],
    ),
    "a mark beside each value": (
        "time,Power,Power Quality,Wind Speed,Wind Speed Quality\n2025-07-14 00:00,1,Good,5,Bad\n"
        "2025-07-14 00:10,0,BadCommFailure,5,Good\n2025-07-14 00:20,3,Good,5,Good",
        TURBINE, {}, "power", "2025-07-14 00:00", 20, [1, 3],
    ),
    "a turbine's own fault is no bad mark": (
        "time,power,Status\n2025-07-14 00:00,1,Run\n2025-07-14 00:10,0,Fault\n2025-07-14 00:20,3,Run\n"
        "2025-07-14 00:30,0,Fault\n2025-07-14 00:40,3,Run",
        TURBINE, {}, "power", "2025-07-14 00:00", 10, [1, 0, 3, 0, 3],
    ),
    "a meter that was swapped once": (
        "time,Meter,load\n2025-07-14 00:00,A,1\n2025-07-14 01:00,A,2\n2025-07-14 02:00,B,3\n2025-07-14 03:00,B,4",
        ON_UTC, {}, "load", "2025-07-14 00:00", 60, [1, 2, 3, 4],
    ),
    "units that change from row to row": (
        "time,load,Unit\n2025-07-14 00:00,900,kW\n2025-07-14 01:00,1.1,MW", ON_UTC, {},
        "load", "2025-07-14 00:00", 60, [0.9, 1.1],
    ),
    "a logger with its offset in the header": (
        '"Plot Title: W1"\n"#","Date Time, GMT-05:00","Water Level, feet (LGR S/N: 1)","Coupler (LGR S/N: 1)"\n'
        "1,07/14/25 11:00:00 PM,10,Logged\n2,07/15/25 12:00:00 AM,20,",
        WELL, {}, "head", "2025-07-15 04:00", 60, [3.048, 6.096],
    ),
    "a logger with a last line": (
        "Serial number =V1\n[Data]\n2\nDate/time;Water head[cm];Temperature[°C]\n2025/07/14 00:00:00;150,5;9,1\n"
        "2025/07/14 01:00:00;151,5;9,1\nEND OF DATA FILE OF DATALOGGER",
        WELL, {"column": ["Water head:head"]}, "head", "2025-07-14 00:00", 60, [1.505, 1.515],
    ),
    "a logger with rows of units and statistics": (
        '"TOA5","mast","CR1000"\n"TIMESTAMP","RECORD","WS_Avg","Power","Rain"\n"TS","RN","meters/second","","mm"\n'
        '"","","Avg","Smp","Tot"\n"2025-07-14 00:00:00",0,5,1,0\n"2025-07-14 00:10:00",1,6,"NAN",0',
        TURBINE, {}, "wind_speed", "2025-07-14 00:00", 10, [5, 6],
    ),
    "periods that are named as the time": (
        "SETTLEMENT_DATE,SETTLEMENT_PERIOD,load" + numbered(48, "2025-07-14T00:00:00Z,{n},{n}"),
        LONDON, {"column": ["SETTLEMENT_PERIOD:time"]}, "load", "2025-07-13 23:00", 30, range(1, 49),
    ),
    "a stand-in for the time of day": (
        "# Unit of measure: l/s\nYYYY-MM-DD;hh:mm;Flow\n2025-07-14;--:--;1200.5\n2025-07-15;--:--;1300.5",
        RIVER, {}, "inflow", "2025-07-14 00:00", 1440, [1.2005, 1.3005],
    ),
    "a legend with positions, and marks by number": (
        "08-15 DATE : Date YYYYMMDD\n17-21 RR   : precipitation amount in 0.1 mm\n\n"
        "SOUID,DATE,RR,Q_RR\n1,20250714,58,0\n1,20250715,12,1",
        WELL, {"column": ["RR:precipitation"], "where": ["Q_RR:0"]}, "precipitation", "2025-07-14 00:00", 0, [5.8],
    ),
    "a historian's true and false": (
        "Timestamp,Value,Units Of Measure,Good\n2025-07-14 00:00,0.5,MW,True\n2025-07-14 00:10,0,MW,False",
        TURBINE, {"column": ["Value:power"]}, "power", "2025-07-14 00:00", 0, [500],
    ),
    "one letter for each part of the date": (
        "Year,m,d,Time,Zone,load\n2025,7,14,00:00,UTC,5\n2025,7,14,01:00,UTC,6",
        BERLIN, {}, "load", "2025-07-14 00:00", 60, [5, 6],
    ),
    "a unit as a word of the header": (
        "time,kWh import\n2025-07-14 10:00,1\n2025-07-14 10:30,2",
        SYDNEY, {"column": ["kWh import:load"]}, "load", "2025-07-14 00:00", 30, [2, 4],
    ),
    "months": ("Month,Flow\n2025-01,1\n2025-02,2", RIVER, {}, "inflow", "2025-01-01 00:00", 31 * 1440, [1, 2]),
    "daily rows beside hours of operation": (
        "Date,Hours,Period,Flow\n2025-07-14,5,7,1\n2025-07-15,9,7,2",
        RIVER, {}, "inflow", "2025-07-14 00:00", 1440, [1, 2],
    ),
    "full times beside their year": (
        "Zeitpunkt,Year,load\n2025-07-14 00:00,2025,1\n2025-07-14 01:00,2025,2",
        ON_UTC, {}, "load", "2025-07-14 00:00", 60, [1, 2],
    ),
    "status codes that are no marks of quality": (
        "time,power,Status\n2025-07-14 00:00,1,200\n2025-07-14 00:10,2,3",
        TURBINE, {}, "power", "2025-07-14 00:00", 10, [1, 2],
    ),
    "periods over a row of units": (
        "SETTLEMENT_DATE,SETTLEMENT_PERIOD,load\n-,-,GW" + numbered(48, "45852,{n},{n}"),
        LONDON, {}, "load", "2025-07-13 23:00", 30, range(1000, 49_000, 1000),
    ),
    "hours and minutes as digits": (
        "Date,Time,load\n2025-07-14,0,1\n2025-07-14,30,2\n2025-07-14,100,3\n2025-07-14,130,4\n2025-07-14,200,5",
        ON_UTC, {}, "load", "2025-07-14 00:00", 30, range(1, 6),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", READ)
def test_an_export_is_read_as_it_is_meant(name):
    content, asset, options, variable, first, minutes, values = READ[name]
    batch = read(content, asset, **options)
    known = np.isfinite(batch.values[variable])
    start = datetime.fromisoformat(first).replace(tzinfo=UTC).timestamp()
    assert batch.values[variable][known].tolist() == pytest.approx(list(values))
    assert batch.times[known].tolist() == [start + 60 * minutes * n for n in range(len(values))]


@pytest.mark.parametrize(
    ("header", "asset", "sent", "variable", "stored"),
    [
        ("Water level (m bgl)", WELL, 4, "head", 46),
        ("Water level (mbgl)", WELL, 4, "head", 46),
        ("Depth to water (ft)", WELL, 10, "head", 46.952),
        ("GWL [cm -mv]", WELL, 150, "head", 48.5),
        ("Water level (m bgl)", WELL.changed(unit="m bgl"), 4, "head", 4),
        ("Water level (ft NAVD88)", WELL, 10, "head", 3.048),
        ("Level (mAOD)", WELL, 4, "head", 4),
        ("Head (m ü. NN)", WELL, 4, "head", 4),
        ("Head (cm NAP)", WELL.changed(unit="m NAP"), 400, "head", 4),
        ("Rain (1/10 mm)", WELL, 58, "precipitation", 5.8),
        ("Rain (kg/m²)", WELL, 5, "precipitation", 5),
        ("Rain (in)", WELL, 1, "precipitation", 25.4),
        ("Temp (tenths of degrees C)", WELL, 171, "temperature", 17.1),
        ("Wind speed (m s-1)", WELL, 5, "wind_speed", 5),
        ("RH (%RH)", WELL, 50, "humidity", 50),
        ("Flow (ML/d)", RIVER, 86.4, "inflow", 1),
        ("Flow (1000 m3)", RIVER, 86.4, "inflow", 1),
        ("Flow (m3/s)", RIVER.changed(unit="hm3", resolution="P1M"), 100, "inflow", 8.64),
        ("Load (MW)", ON_UTC.changed(unit="kWh"), 1, "load", 24_000),
        ("Load (MWh)", ON_UTC.changed(unit="kWh"), 1, "load", 1000),
        ("Load (kW) avg", ON_UTC, 1000, "load", 1),
        ("Available (%)", TURBINE, 50, "available", 0.5),
        ("Setpoint (MW)", TURBINE, 1.5, "setpoint", 1500),
    ],
)
def test_a_stated_unit_is_converted(header, asset, sent, variable, stored):
    batch = read(f"time,{header}\n2025-07-14,{sent}\n2025-07-15,{sent}", asset)
    assert batch.values[variable].tolist() == pytest.approx([stored] * 2)


def test_a_level_wins_over_a_depth_and_a_well_logger_s_temperature_is_the_water_s():
    batch = read("Serial number: 1\ntime,Depth to water (m),Water level (m),Temperature\n2025-07-14,4,46.5,9", WELL)
    assert (batch.values["head"].tolist(), "temperature" in batch.values) == ([46.5], False)


def test_a_mistyped_name_is_not_shown_as_used():
    batch = read("time,P1,P2\n2025-07-14,1,2", TURBINE, column=["P1:power", "P2:wnid_speed"])
    assert [column["used"] for column in batch.columns] == [False, True, False]


def test_a_file_without_the_target_says_so():
    assert "No column is the power" in read("time,wind_speed\n2025-07-14,5", TURBINE).warnings[0]


def register(totals, header="Energy (kWh)", asset=TURBINE, **options):
    rows = "".join(f"\n2025-07-14 {n // 2:02}:{n % 2 * 30:02},{total}" for n, total in enumerate(totals))
    batch = read(f"time,{header}{rows}", asset, cumulative=[header], **options)
    known = np.isfinite(values := batch.values["power"])
    return dict(zip((batch.times[known] % 86_400 // 1800).tolist(), values[known].tolist(), strict=True))


@pytest.mark.parametrize(
    ("totals", "power"),
    [
        ([9000, 9025, 9075], {0: 50, 1: 100}),
        ([9000, 9025, 0, 0, 9100, 9125], dict.fromkeys(range(5), 50)),
        ([9000, 9025, "", 9075], dict.fromkeys(range(3), 50)),
        ([9000, 9025, 12, 9075], dict.fromkeys(range(3), 50)),
        ([9000, 9025, 10, 35, 60], {0: 50, 2: 50, 3: 50}),
        ([9000, 9025, 0, 25, 50], {0: 50, 2: 50, 3: 50}),
        ([0, 9000, 9025, 0, 0], {1: 50}),
        ([0, 25, 50], {0: 50, 1: 50}),
    ],
)
def test_a_running_total_becomes_power_across_resets_and_stray_readings(totals, power):
    assert register(totals) == power


def test_a_running_total_gives_the_same_intervals_however_it_is_labelled_and_kept():
    assert register([9000, 9025, 9075], label="end") == register([9000, 9025, 9075], "power") == {0: 50, 1: 100}
    assert register([9000, 9025, 9075], asset=TURBINE.changed(unit="MWh")) == {0: 0.025, 1: 0.05}


ROWS = "\n2025-07-14 00:00,1\n2025-07-14 00:10,2"
TURNS = "".join(f"\n2025-07-14 00:{n // 2}0:{n % 2 * 7:02},{'AB'[n % 2]},{n}" for n in range(8))


@pytest.mark.parametrize(
    ("content", "asset", "choice", "values"),
    [
        ("Turbine,PCTimeStamp,power\nA,2025-07-14 00:00,1", TURBINE, "PCTimeStamp:time", [1]),
        ("time,Active Power (kW),Energy (kWh)\n2025-07-14,1,2", TURBINE, "Active Power (kW):power", [1]),
        (f"time,Power (%){ROWS}", TURBINE, "Power (%):power (% of capacity)", [20, 40]),
        ("time,power,unit\n2025-07-14,1,widgets", TURBINE, "power:power (as is)", [1]),
        (f"Unit: widgets\ntime,power{ROWS}", TURBINE, "power:power (as is)", [1, 2]),
        (f"time,Power (north){ROWS}", TURBINE, "Power (north):power (as is)", [1, 2]),
        (f"time,Level (cm t.o.v. MV){ROWS}", WELL, "Level (cm t.o.v. MV):head (as is)", [1, 2]),
        (f"time,Abstand (m){ROWS}", WELL, "Abstand (m):depth", [49, 48]),
        ("time,Leistung,Wind Speed\n2025-07-14,1,5\n2025-07-15,2,5", TURBINE, "Leistung:power", [1, 2]),
        (f"time,Turbine,power{TURNS}", TURBINE, "Turbine:B", [1, 3, 5, 7]),
        (f"time,Anlage,power{TURNS}", TURBINE, "Anlage:A", [0, 2, 4, 6]),
        (f"time,Nr,power{TURNS}".replace("A", "1").replace("B", "2"), TURBINE, "Nr:2", [1, 3, 5, 7]),
        (f"time,Tag,power{TURNS}".replace("A", "P"), TURBINE, "Tag:power", [0, 2, 4, 6]),
        ("Date,Slot,power" + numbered(48, "2025-07-14,{n},7{n}"), HOURLY, "Slot:period", [71, 72]),
        ("Date,Period,power" + numbered(5, "2025-07-14,{n},{n}"), HOURLY, "PT30M", [1, 2]),
        ("time,Energy (kWh)\n2025-07-14 00:00,1", TURBINE, "PT10M", [6]),
        ("time,power,Quality\n2025-07-14,1,10\n2025-07-15,2,140", TURBINE, "Quality:10", [1]),
        (f"Time zone: CET\ntime,load{ROWS}", BERLIN, "UTC+01:00", [1, 2]),
        ("time,tz,load\n2025-07-14 00:00,IST,1", BERLIN, "Europe/Berlin", [1]),
        ("time,load\n2025-03-30 01:00,1\n2025-03-30 02:00,2", BERLIN, "UTC+01:00", [1, 2]),
        ("Hour Ending,load" + numbered(4, "2025-03-30 0{n}:00,{n}"), BERLIN, "UTC+01:00", [1, 2, 3, 4]),
    ],
)  # fmt: skip
def test_a_doubt_becomes_a_question_whose_answer_settles_it(content, asset, choice, values):
    with pytest.raises(Invalid) as refusal:
        read(content, asset)
    offered = {each["value"]: each["option"] for each in refusal.value.errors[0]["choices"]}
    option = offered[choice]
    batch = read(content, asset, **{option: [choice] if option in ("column", "where") else choice})
    stored = batch.values[asset.target]
    assert stored[np.isfinite(stored)][: len(values)].tolist() == values
    assert "on_error" not in refusal.value.detail


def test_no_advice_keeps_one_period_of_each_day():
    with pytest.raises(Invalid, match="column=Slot:period") as refusal:
        read("Date,Slot,load" + numbered(48, "2025-07-14,{n},7{n}") + numbered(48, "2025-07-15,{n},8{n}"), LONDON)
    assert "where" not in refusal.value.detail


def test_a_column_that_is_named_as_a_counter_and_only_rises_is_asked_about():
    with pytest.raises(Invalid, match="cumulative=Counter"):
        read("time,Counter" + numbered(5, "2025-07-1{n},90{n}"), TURBINE, column=["Counter:power"])


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("<GL_MarketDocument>\n<start>2025-07-14</start>", "XML"),
        ("<!DOCTYPE html><html><table>", "HTML"),
        ("100,NEM12,202507160900,A,B\n200,X,E1", "NEM12"),
        ("UNA:+.? 'UNB+UNOC:3", "EDIFACT"),
        (b"\x89HDF\r\n", "NetCDF"),
        (b"GRIB\x00", "GRIB"),
    ],
)
def test_a_format_that_is_not_read_is_named(content, name):
    with pytest.raises(Problem, match=name):
        read(content)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from(sorted(READ)),
    st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 4), st.text('019,;:-/( )"\nTe', max_size=3)), max_size=4),
)
def test_a_damaged_export_is_read_in_order_or_refused(name, edits):
    content, asset, options, *_ = READ[name]
    for place, length, inserted in edits:
        content = content[: place % len(content)] + inserted + content[place % len(content) + length :]
    with suppress(Problem):
        assert (np.diff(read(content, asset, **options).times) > 0).all()
