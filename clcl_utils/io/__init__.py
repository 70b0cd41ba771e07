"""File formats, exports, atomic writes and validation errors."""
