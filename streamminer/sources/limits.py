"""The most that a feed or a file may hold. Each is well above real use."""

MAX_MESSAGE_BYTES = 4 * 2**20

MAX_NESTING = 256
"""Levels of objects and lists in a message, counting the outermost."""

MAX_CONTAINERS = 500_000
"""Objects and lists in a message, going by the bytes that could open one."""

MAX_BASKET_ITEMS = 10_000

MAX_NAME_LENGTH = 500
"""Characters in an item, a receipt's id, a store or a segment."""

MAX_DISTINCT_ITEMS = 2_000_000

MAX_SEGMENTS = 5_000
