"""A payment that waits for two approvals, goes on by itself, and is rolled back.

The second half plays the people, who would use `sickbay approve` and `sickbay rollback`.
"""

import uuid
from decimal import Decimal

from sickbay.agents import Effect, Supervisor, Suspended
from sickbay.streams.brakes.desk import Desk
from sickbay.streams.brakes.people import Person

bay = Supervisor("payments")


def refund(payment: Effect, dry_run: bool) -> None:
    print("would refund" if dry_run else "refunded", payment.result)


@bay.tool(impact="critical", irreversible=True, rollback=refund)
def pay(account: str, amount: Decimal) -> str:
    print(f"paid {amount} to {account}")
    return "transfer-1"


@bay.role(pure=True)
def read_amount(invoice: str) -> Decimal:
    print(f"read {invoice}")
    return Decimal("1250.00")


@bay.workflow
def settle(invoice: str) -> None:
    pay("supplier-7", read_amount(invoice))


invoice = f"invoice-{uuid.uuid4().hex[:6]}"
try:
    with bay.run(invoice, requester="buyer"):
        settle(invoice)
except Suspended as waiting:
    print(waiting)
    approval = waiting.case_id

desk = Desk(bay.client)
for role in ("finance", "security"):
    person = Person(name=f"{role}-lead", role=role, rights={"approve", "operate"})
    print(f"{person.name} approves:", desk.approve(person, approval).summary)

bay.serve(until=invoice, timeout=60)

for dry_run in (True, False):
    rollback = desk.wait(desk.roll_back(person, invoice, dry_run=dry_run).id, timeout=60)
    print(f"{rollback.summary}: {rollback.state}")
print(f"see it all with: sickbay audit show {invoice}")
