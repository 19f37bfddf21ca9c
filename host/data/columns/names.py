"""Classifies a column by its name."""

import re
from collections.abc import Sequence
from enum import Enum, auto


class NameKind(Enum):
    TIMESTAMP = auto()  # a clock or a sequence number, whatever the values: timestamp, millis, seq
    TIME = auto()  # usually a clock, but possibly a measured interval: time, ms, frame
    QUALIFIED_TIME = auto()  # a time with an unrecognized qualifier: oven_time
    TIME_SYMBOL = auto()  # t: a time or a temperature
    TEMPERATURE_SYMBOL = auto()  # T: a temperature or a time
    ID = auto()  # index, sample_id
    COUNT = auto()  # a counter or a measurement: count, day
    QUANTITY = auto()  # a measurement, even if swept or sorted: angle, reaction_time
    UNKNOWN = auto()
    ABSENT = auto()


def _compile_words(words: str) -> re.Pattern[str]:
    return re.compile(f"(?:{'|'.join(words.split())})s?")


_TIMESTAMP = _compile_words(
    "\\w*timestamp stamp tstamp datetime date datum fecha millis micros nanos epoch unix unixtime posix utc uptime "
    "systick seq seqno seqnum zeitstempel horodatage"
)
_TIME = _compile_words(
    "time timestep timer timems timeus ts zeit uhrzeit temps tiempo tempo tijd tid czas время 时间 時間 "
    "elapsed clock tick rtc frame packet pkt counter ctr sequence zähler"
)
_TIME_UNIT = _compile_words("s ms us μs ns sec msec usec nsec second millisecond microsecond nanosecond sekunden")
_CLOCK_QUALIFIER = _compile_words(
    "t in of since boot reboot start sample sampling sensor device host pc system sys local log logging logger gps "
    "imu relative rel absolute abs current record recording capture rx tx received event experiment msg message "
    "number num no nr id index idx count cnt min minute h hour day loop row"
)
_COUNT = _compile_words("count cnt sample n i k s step iter iteration cycle scan reading hour minute day week month")
_ID = _compile_words("index idx row line number num no nr specimen trial record serial entry obs observation run")
_ID_PATTERN = re.compile(r"(?i:#|unnamed: [\d.]+|(.*[ _.-])?id|id[ _.-].*)|.*[a-z]I[dD]")
_INTERVAL = _compile_words(
    "duration dauer reaction response rise fall delay latency interval period delta dt diff width dwell hold flight "
    "tof echo pulse lap exposure settling decay travel rate per"
)
_QUANTITY = _compile_words(
    "angle deg degree rad theta phi azimuth elevation heading roll pitch yaw tilt position pos distance dist range "
    "length height depth mm cm m voltage volt v mv vin vout current amp ma power resistance ohm frequency freq hz khz "
    "mhz wavelength nm temperature temp humidity hum rh pressure hpa kpa light lux ldr brightness moisture adc dac raw "
    "analog pwm duty speed rpm velocity force load torque weight mass kg strain flow dose concentration ppm gas ph "
    "gain db rssi level setpoint throttle input acc accel acceleration gyro mag age altitude winkel spannung x y z u"
)
_LABEL = _compile_words(
    "label class target species category type kind quality score grade rating digit letter state status activity "
    "gesture result outcome out output fault mode"
)
_AXES = (("x", "y", "z"), ("r", "g", "b"), ("red", "green", "blue"), ("roll", "pitch", "yaw"))
_GENERIC_STEM = _compile_words("c col column v var field f feature attr attribute x unnamed")
LABEL_NAMES = {"labels", "class", "target", "species"}


def split_words(name: str) -> list[str]:
    """Split at punctuation, digits and camelCase boundaries, and fold the case."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def classify_name(name: str) -> NameKind:
    if not name:
        return NameKind.ABSENT
    if name in ("t", "T"):
        return NameKind.TIME_SYMBOL if name == "t" else NameKind.TEMPERATURE_SYMBOL
    words = [word for word in split_words(name) if not word.isdecimal()]

    def has_word(vocabulary: re.Pattern[str]) -> bool:
        return any(map(vocabulary.fullmatch, words))

    def has_only(*vocabularies: re.Pattern[str]) -> bool:
        return bool(words) and all(any(known.fullmatch(word) for known in vocabularies) for word in words)

    if has_word(_INTERVAL):
        return NameKind.QUANTITY
    is_clock = has_only(_TIMESTAMP, _TIME, _TIME_UNIT, _CLOCK_QUALIFIER)
    if (is_clock and has_word(_TIMESTAMP)) or "timestamp" in "".join(words):
        return NameKind.TIMESTAMP
    # A numbered `s1` or `t2` is a sensor channel.
    if len(words) == 1 and len(words[0]) == 1 and any(map(str.isdecimal, name)):
        return NameKind.UNKNOWN
    if is_clock and (has_word(_TIME) or (has_word(_TIME_UNIT) and words != ["s"])):
        return NameKind.TIME
    if _ID_PATTERN.fullmatch(name) or (has_word(_ID) and has_only(_ID, _COUNT, _CLOCK_QUALIFIER)):
        return NameKind.ID
    if has_word(_TIME) or has_word(_TIMESTAMP) or any(word.endswith(("time", "zeit")) for word in words):
        return NameKind.QUALIFIED_TIME
    if has_word(_QUANTITY):
        return NameKind.QUANTITY
    if has_word(_COUNT) and has_only(_COUNT, _CLOCK_QUALIFIER):
        return NameKind.COUNT
    return NameKind.QUALIFIED_TIME if has_word(_TIME_UNIT) else NameKind.UNKNOWN


def is_label_name(name: str) -> bool:
    return any(map(_LABEL.fullmatch, split_words(name)))


def is_axis_sibling(name: str, other_names: Sequence[str]) -> bool:
    """Return whether `name` completes a vector, as `az` does after `ax` and `ay`."""
    folded_name, others = name.casefold(), {other.casefold() for other in (name, *other_names)}
    return any(
        others.issuperset(match.string[: match.start()] + other + match.string[match.end() :] for other in axes)
        for axes in _AXES
        for axis in axes
        for match in re.finditer(axis, folded_name)
    )


def is_numbered_sibling(name: str, other_names: Sequence[str]) -> bool:
    """Return whether `name` continues a series of channels, as `ch3` does after `ch2`. `col3` names no channel."""
    stem = re.sub(r"\d+", "", name)
    is_generic = all(map(_GENERIC_STEM.fullmatch, split_words(stem)))
    return stem != name and not is_generic and any(re.sub(r"\d+", "", other) == stem for other in other_names)
