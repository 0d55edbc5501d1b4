"""A scenario, played on the virtual clock."""

from tidings.config.errors import ConfigInvalid
from tidings.config.spec import Config
from tidings.model import documents
from tidings.model.content import Content
from tidings.model.delivery import Delivery
from tidings.model.errors import Invalid
from tidings.model.extras import digested_of
from tidings.model.keyring import Keyring
from tidings.model.links import Links
from tidings.model.outcomes import Outcome, Refused, Unavailable, Unknown
from tidings.model.recipient import Recipient
from tidings.simulation.clock import Clock
from tidings.simulation.matching import Actual, ActualDecision, Verdict, compare
from tidings.simulation.pipeline import Pipeline
from tidings.simulation.scenario import Action, Case, Health
from tidings.simulation.world import World

# Links of the right shape, which no server honours.
OFFLINE_LINKS = Links("https://tidings.example.com", Keyring(b"offline"))

_FAULTS: dict[Health, Outcome] = {
    "unavailable": Unavailable("The provider is unavailable."),
    "refused": Refused("The provider refused the message."),
    "bad_address": Refused("The provider refused the address.", bad_address=True, gone=True),
    "unknown": Unknown("The provider did not answer."),
}


def play(config: Config, case: Case) -> Verdict:
    return compare(case.scenario, *observe(config, case))


def observe(config: Config, case: Case) -> tuple[list[Actual], list[ActualDecision]]:
    """Raises `ConfigInvalid` for an entry of the timeline that cannot be done."""
    scenario = case.scenario
    world = World(
        config=config, clock=Clock(scenario.start), links=OFFLINE_LINKS, topics=scenario.topics
    )
    for id, person in scenario.recipients.items():
        world.recipients[id] = (
            Recipient(id, documents.merge({}, person.patch()), person.preferences)
            if person
            else Recipient(id)
        )
    pipeline = Pipeline(world)
    for at, index in scenario.actions():
        world.clock.run_until(at)
        try:
            _do(pipeline, scenario.timeline[index])
        except Invalid as error:
            entry = case.spot.find(("timeline", index))
            raise ConfigInvalid([entry.problem(str(error))]) from None
    pipeline.finish()
    decisions = [
        ActualDecision(
            reason=each.reason,
            to=each.recipient,
            rule=each.rule,
            event=world.events[each.event_seq].id,
            detail=each.detail,
        )
        for each in world.decisions
    ]
    return [_actual(world, each) for each in world.deliveries], decisions


def _do(pipeline: Pipeline, action: Action) -> None:
    if action.emit:
        pipeline.emit(action.emit)
    if cancel := action.cancel:
        pipeline.cancel(cancel.id, cancel.key, cancel.recipient)
    if (mark := action.mark) and not pipeline.mark(mark.to, mark.mark, mark.event):
        raise Invalid.at("mark", f"nothing has gone to {mark.to} yet that could be {mark.mark}")
    for id, patch in (action.preferences or {}).items():
        pipeline.change_preferences(id, patch)
    for name, health in (action.providers or {}).items():
        pipeline.world.faults.pop(name, None)
        if health != "ok":
            pipeline.world.faults[name] = _FAULTS[health]


def _actual(world: World, delivery: Delivery) -> Actual:
    content, digested = world.contents.get(delivery.id, Content()), digested_of(delivery)
    return Actual(
        at=delivery.sent_at or delivery.updated_at,
        to=delivery.recipient,
        channel=delivery.channel,
        rule=delivery.rule,
        event=world.events[delivery.event_seq].id,
        status=delivery.status,
        reason=delivery.reason,
        detail=delivery.detail,
        address=delivery.address,
        provider=delivery.provider,
        attempts=delivery.attempts,
        count=digested.count if digested else 1,
        title=content.title,
        body=content.body,
        url=content.url,
        html=content.html,
    )
