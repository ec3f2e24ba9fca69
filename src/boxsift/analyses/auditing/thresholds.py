"""The limits of the rules that find duplicates and leaks."""

from dataclasses import dataclass

from boxsift.errors import BoxsiftError
from boxsift.experiments.places import SAME_MOMENT, SAME_SPOT
from boxsift.vision.copies.links import SAME_VIEW


@dataclass(frozen=True)
class Thresholds:
    """The numbered rules are those of the domain thesis's Table 5. No cosine is above 1.

    Attributes:
        same_spot_metres, same_spot_seconds: rule 1, for two images of one spot.
        same_moment_metres, same_moment_seconds: rule 2, for two images of one moment.
        similarity: rule 3, the cosine of two images' ResNet-18 embeddings.
        ride_metres, ride_seconds: rule 4, for two images of one ride.
        ride_similarity, ride_similarity_night: rules 5-A and 5-B, the cosine within a ride.
        copy_change: the largest local difference between a picture and its copy, where 1 is about
            what heavy compression causes.
        frame_change: the same, at thumbnail size, between dependent frames of a fixed camera.
        same_view: how well two images' detail must agree for them to be of one clip, from 0.4 to 1.
        fixed_camera_images: this many pictures of one view, or from one spot, are a fixed camera.
    """

    same_spot_metres: float = SAME_SPOT.metres
    same_spot_seconds: float = SAME_SPOT.seconds
    same_moment_metres: float = SAME_MOMENT.metres
    same_moment_seconds: float = SAME_MOMENT.seconds
    similarity: float = 0.98
    ride_metres: float = 1000.0
    ride_seconds: float = 600.0
    ride_similarity: float = 0.94
    ride_similarity_night: float = 0.95
    copy_change: float = 1.5
    frame_change: float = 1.5
    same_view: float = SAME_VIEW
    fixed_camera_images: float = 10.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value >= 0:
                raise BoxsiftError(f"The threshold {name} is {value}; it must be 0 or more.")
