async def test_a_waiting_run_keeps_the_steps_that_it_began_with(stepper, api):
    await api.apply(rules={"ping": {"steps": [{"wait": "1h"}, {"send": "webhook"}]}})
    await api.emit(id="before")
    await stepper.settle()
    await api.apply(rules={"ping": {"steps": [{"wait": "1h"}, {"send": "inbox"}]}})
    await api.emit(id="after")
    await stepper.settle()
    stepper.skip(hours=2)
    await stepper.settle()
    made = {each["event_id"]: each["channel"] for each in await api.deliveries()}
    assert made == {"before": "webhook", "after": "inbox"}
