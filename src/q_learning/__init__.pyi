from .errors import InputError as InputError
from .problems.model import TabularModel as TabularModel
from .progress import Status as Status
