"""The built-in `vehicle` map: motor vehicles on roads. Bicycles, trains and trams are not."""

_PAPER = {
    "MS COCO": "car, motorcycle, truck, bus",
    "UA-DETRAC": "car, van, bus, others",
    "UAVDT": "car, truck, bus",
    "VisDrone": "car, van, truck, tricycle, awning-tricycle, bus, motor, other, others",
    "FLIR ADAS": "car, motor, bus, truck, scooter, other vehicle",
}
_DETRAC_TYPES = (
    "sedan, suv, taxi, hatchback, minivan, police, truck-box-large, truck-box-med, truck-util, "
    "truck-pickup, truck-flatbed"
)
_SYNONYMS = (
    "vehicle, land vehicle, motor vehicle, small vehicle, large vehicle, emergency vehicle, "
    "construction vehicle, automobile, passenger car, police car, limousine, jeep, coupe, pickup, "
    "pickup truck, lorry, semi truck, freight car, fire truck, fire engine, garbage truck, tanker, "
    "tractor, trailer, caravan, camper, camping car, ambulance, minibus, microbus, school bus, "
    "motorbike, moped, rickshaw, auto rickshaw, three-wheeler, tuk-tuk"
)
_NAMES = ", ".join([*_PAPER.values(), _DETRAC_TYPES, _SYNONYMS]).split(", ")

VAGUE = ("other", "others")
VEHICLES = _NAMES + [name + ("es" if name.endswith("bus") else "s") for name in _NAMES]
