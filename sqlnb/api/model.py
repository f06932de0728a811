"""A stored model. Its methods are grouped by subject, one module each.

Those that `predict` has no use for import their work when called, so that it starts sooner.
"""

from sqlnb.api.describing import Describing
from sqlnb.api.explaining import Explaining
from sqlnb.api.exporting import Exporting
from sqlnb.api.learning import Learning
from sqlnb.api.monitoring import Monitoring
from sqlnb.api.reporting import Reporting
from sqlnb.api.scoring import Scoring


class Model(Scoring, Explaining, Describing, Monitoring, Reporting, Learning, Exporting):
    """A model in a database. Get one from `train` or `open_model`."""
