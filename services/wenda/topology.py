"""The queues of all services, and the event types that an LMS sends and receives."""

from wenda_assembly import api as assembly
from wenda_calibration import api as calibration
from wenda_mail import api as mail
from wenda_runtime.bus.handlers import Topology

TOPOLOGY = Topology(
    queues=(*mail.QUEUES, *assembly.QUEUES, *calibration.QUEUES),
    lms_request_types=("exam.requested", "results.graded"),
    lms_event_types=(
        "exam.assembled",
        "exam.rejected",
        "results.accepted",
        "results.rejected",
        "items.calibrated",
        "sitting.withdrawn",
    ),
)
