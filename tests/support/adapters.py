"""What the tests of all adapters need: a process that ends, and a person who decides."""

import multiprocessing

from sickbay.streams.brakes.desk import Desk
from sickbay.streams.brakes.people import Person
from support.supervision import Bay


def in_a_process_that_ends(program):
    """Runs `program(bay)`. Only what it wrote to files or to the log is left."""

    def main():
        with Bay() as bay:
            program(bay)

    process = multiprocessing.get_context("fork").Process(target=main)
    process.start()
    process.join()
    assert process.exitcode == 0


def decide(bay, *, approve, tool="refund"):
    """Decides the tool's one case, and returns the arguments that the person saw."""
    desk = Desk(bay.client)
    [case] = [case for case in desk.cases() if case.request.tool == tool]
    arguments = desk.arguments(case)
    (desk.approve if approve else desk.reject)(
        Person(name="approver", role="support", rights={"approve"}), case.id
    )
    return arguments
