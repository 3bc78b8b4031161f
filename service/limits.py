"""Fixed limits on input. docs/limits.md lists them for users."""

JSON_BYTES = 256 * 2**20
JSON_CONTAINERS = 5_000_000
JSON_VALUES = 50_000_000
JSON_DEPTH = 200  # Enforced by the parser.
CONFIG_BYTES = 16 * 2**20
LINE_BYTES = 16 * 2**20
WORKBOOK_BYTES = 2**30
SHEET_CELLS = 25_000_000
# Tables rarely shrink more than 20-fold, so a bomb is refused long before the upload limit.
COMPRESSION_RATIO = 200
ALWAYS_UNZIPPED_BYTES = 256 * 2**20

DATASETS_IN_A_JOB = 1_000
LABELS = 32
LABEL_CHARACTERS = 200

COLUMNS = 100_000
TERMS = 100_000
LEVELS = 1_000
CLASSES = 50
FOLDS = 1_000
LAMBDAS = 1_000
CURVES = 200
POINTS = 50_000
