"""An inventory agent that would restock one item 400 times. The default guards stop it."""

from sickbay.agents import RunStopped, Supervisor

bay = Supervisor("inventory")
stock = {"A-113": 0}


@bay.tool(impact="medium")
def add_stock(sku: str, quantity: int) -> int:
    stock[sku] += quantity
    print(f"add_stock({sku!r}, {quantity}) -> {stock[sku]}")
    return stock[sku]


@bay.role
def restock(sku: str) -> None:
    # Each answer is new, so to the agent every call looks like progress.
    for _ in range(400):
        add_stock(sku, 5)


with bay.run() as run:
    try:
        restock("A-113")
    except RunStopped as stop:
        print(stop)

print(run.status)
