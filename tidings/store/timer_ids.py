"""The timer ids of `model.lanes`, as SQL. Each function takes an expression and gives one."""

from uuid import UUID

from tidings.model import lanes
from tidings.model.lanes import Work


def event_timer(seq: str) -> str:
    return f"CAST(lpad(to_hex({seq}), 32, '0') AS uuid)"


def beside(id: str, work: Work) -> str:
    mask = lanes.beside(UUID(int=0), work).bytes[7]
    flipped = f"set_byte(uuid_send({id}), 7, get_byte(uuid_send({id}), 7) # {mask})"
    return f"CAST(encode({flipped}, 'hex') AS uuid)"
