//! Decides what becomes of each tensor, by an engine's rules and the user's wishes.

use std::collections::HashSet;

use indexmap::IndexMap;
use narrowcast::{Block, Scheme};

use super::carry::{self, Carrier};
use super::{Request, Targets, refusals};
use crate::container::Checkpoint;
use crate::engine::{Engine, Rules, check_fit_for_others};
use crate::error::{Error, Result};
use crate::layout::{Model, Part, declares_mx_activations};
use crate::model::{Choice, Decision, Families, Reason, Relation, Selection, Source};
use crate::values::Values;

/// What becomes of a quantized weight that the user keeps.
#[derive(PartialEq)]
enum Kept {
    Carried,
    Decoded,
}

pub(super) fn select(
    checkpoint: &Checkpoint,
    model: &Model<'_>,
    request: &Request<'_>,
) -> Result<Selection> {
    decide(checkpoint, model, request, Kept::Carried).or_else(|error| match request.targets {
        // An engine can load a scheme, and yet not in this layer or beside the others.
        Some(_) if model.layout.is_some() => decide(checkpoint, model, request, Kept::Decoded),
        _ => Err(error),
    })
}

fn decide(
    checkpoint: &Checkpoint,
    model: &Model<'_>,
    request: &Request<'_>,
    kept: Kept,
) -> Result<Selection> {
    let rules = request.rules;
    let mut selection = by_role(checkpoint, model, request)?;
    if model.layout == Some(Engine::Mlx.name()) && rules.name != Engine::Mlx.name() {
        check_fit_for_others(checkpoint, &selection)?;
    }
    (rules.select)(checkpoint, &mut selection);
    for choice in selection.choices.values_mut() {
        if request.keep.last_match(names_of(choice)).is_some() {
            choice.leave(Reason::Kept);
        }
    }
    match &request.targets {
        Some(targets) => assign_targets(&mut selection, targets, rules),
        None => assign_carriers(&mut selection, rules)?,
    }
    for place in 0..selection.choices.len() {
        let scheme = selection.choices[place].scheme();
        if let Some(reason) = scheme.and_then(|scheme| misfit(&selection, place, scheme, rules)) {
            selection.choices[place].leave(reason);
        }
    }
    for group in selection.groups(rules.joint_group) {
        keep_together(checkpoint, &mut selection, &group, request)?;
        if kept == Kept::Carried {
            carry_kept(&mut selection, &group, rules)?;
        }
    }
    for group in selection.groups(rules.scale_group) {
        carry_unchanged(&mut selection, &group, rules)?;
    }

    refusals::check(checkpoint, &selection, request)?;
    Ok(selection)
}

/// The names by which a pattern can mean a tensor.
pub(super) fn names_of(choice: &Choice) -> [&str; 2] {
    [choice.info().name(), choice.source.values.stored().name()]
}

/// Leaves alone whatever has no role that the engine quantizes. The rest's scheme is still open.
fn by_role(checkpoint: &Checkpoint, model: &Model<'_>, request: &Request<'_>) -> Result<Selection> {
    let rules = request.rules;
    let sources = model.parts().enumerate().filter_map(|(origin, part)| {
        let values = match part {
            Part::Plain(tensor) => Values::Plain((*tensor).clone()),
            part => part.values()?,
        };
        Some(Source { values, origin, relation: Relation::Same })
    });
    let sources = (rules.arrange)(checkpoint, sources.collect())?;
    let names: HashSet<&str> = sources.iter().map(|source| source.values.info().name()).collect();
    let roles: Vec<_> =
        sources.iter().map(|source| (rules.role)(source.values.info(), &names)).collect();
    drop(names);

    let mut choices = IndexMap::with_capacity(sources.len());
    for (source, role) in sources.into_iter().zip(roles) {
        let info = source.values.info();
        let is_plain = source.values.plain_element().is_some() || info.dtype.element().is_none();
        let decision = match () {
            () if is_plain && info.float_element().is_none() => Decision::Leave(Reason::NotAFloat),
            () if !rules.roles.contains(&role) => Decision::Leave(Reason::Role(role)),
            () if is_plain && request.targets.is_none() => Decision::Leave(Reason::Plain),
            () => Decision::Encode(rules.schemes[0]),
        };
        let name = info.name.clone();
        let choice = Choice { source, role, decision, carried_scale: None, input_scale: None };
        if let Some(twin) = choices.insert(name, choice) {
            return Err(twin
                .source
                .values
                .stored()
                .error("another tensor stands for the same weight"));
        }
    }
    Ok(Selection {
        choices,
        families: Families::of(checkpoint),
        layers_only: false,
        loader_patterns: Vec::new(),
        activations: match &request.targets {
            Some(targets) => targets.activations,
            None => declares_mx_activations(checkpoint),
        },
    })
}

/// The names by which a pattern can mean a layer.
pub(super) fn layer_names_of(choice: &Choice) -> impl Iterator<Item = &str> {
    names_of(choice).into_iter().chain(choice.info().name().strip_suffix(".weight"))
}

fn assign_targets(selection: &mut Selection, targets: &Targets<'_>, rules: &Rules) {
    for choice in selection.choices.values_mut().filter(|choice| choice.scheme().is_some()) {
        let layer = targets.layers.last_match(layer_names_of(choice));
        choice.decision =
            Decision::Encode(layer.map_or(targets.scheme, |at| targets.layer_schemes[at]));
    }
    for named in selection.schemes().into_iter().filter(|scheme| scheme.has_adjustable_group()) {
        let is_member = |choice: &Choice| choice.scheme() == Some(named);
        let members: Vec<_> =
            selection.choices.values().filter(|choice| is_member(choice)).collect();
        let size = targets.group_size.unwrap_or_else(|| default_group_size(&members, named, rules));
        let sized = named.with_block(Block::Group(size)).expect("the size is not 0");
        for choice in selection.choices.values_mut().filter(|choice| is_member(choice)) {
            choice.decision = Decision::Encode(sized);
        }
    }
}

fn default_group_size(layers: &[&Choice], named: Scheme, rules: &Rules) -> usize {
    let preferred = rules.group_sizes.preferred;
    let least = preferred[preferred.len() - 1];
    // The size that the input has comes first, since its codes can then be carried over.
    let stored_size = layers.iter().find_map(|choice| {
        let carrier = rules.carrier_of(choice.source.values.block_scheme()?)?;
        let Block::Group(size) = carrier.block() else { return None };
        (named.with_block(carrier.block()) == Ok(carrier)).then_some(size)
    });
    let lengths = layers.iter().map(|choice| choice.info().matrix()[1]);
    let lengths = lengths.filter(|length| length.is_multiple_of(least as u64));
    let divides_all =
        |&size: &usize| lengths.clone().all(|length| length.is_multiple_of(size as u64));
    stored_size.into_iter().chain(preferred.iter().copied()).find(divides_all).unwrap_or(least)
}

fn assign_carriers(selection: &mut Selection, rules: &Rules) -> Result<()> {
    for choice in selection.choices.values_mut().filter(|choice| choice.scheme().is_some()) {
        let values = &choice.source.values;
        Carrier::of(values, rules)?.ok_or_else(|| carry::refusal(values, rules))?.assign(choice);
    }
    Ok(())
}

/// Why a weight's shape does not suit a scheme, if it does not.
fn misfit(selection: &Selection, place: usize, scheme: Scheme, rules: &Rules) -> Option<Reason> {
    let info = selection.choices[place].info();
    let is_ragged = matches!(scheme.block(), Block::Group(size) if !info.matrix()[1].is_multiple_of(size as u64));
    if is_ragged {
        return Some(Reason::Indivisible);
    }
    (!(rules.fits)(selection, info, scheme)).then_some(Reason::Unfit)
}

/// Leaves a whole group alone if one of its members is, and refuses one of several schemes.
fn keep_together(
    checkpoint: &Checkpoint,
    selection: &mut Selection,
    group: &[usize],
    request: &Request<'_>,
) -> Result<()> {
    let choices = &mut selection.choices;
    if group.iter().any(|&place| choices[place].scheme().is_none()) {
        group.iter().for_each(|&place| choices[place].leave(Reason::Fused));
    }
    let first = &choices[group[0]];
    let other =
        group.iter().map(|&place| &choices[place]).find(|other| other.scheme() != first.scheme());
    let (Some(other), Some(ours), Some(theirs)) =
        (other, first.scheme(), other.and_then(Choice::scheme))
    else {
        return Ok(());
    };
    let cause = format!(
        "'{}' would be {ours} and '{}' {theirs}, but engines join them into one layer",
        first.info().name(),
        other.info().name()
    );
    Err(Error::in_file(&checkpoint.path, cause).fix(match request.targets {
        Some(_) => "Have `layer` match all of them: a pattern can have {a,b} in it.",
        None => "Use `narrowcast quantize`, which gives them one scheme.",
    }))
}

/// Keeps a group quantized if the user keeps it, and the engine loads it as it is.
fn carry_kept(selection: &mut Selection, group: &[usize], rules: &Rules) -> Result<()> {
    let is_kept = |&place: &usize| {
        matches!(selection.choices[place].decision, Decision::Leave(Reason::Kept | Reason::Fused))
    };
    if !group.iter().all(is_kept) {
        return Ok(());
    }
    let Some(carriers) = carriers(selection, group, rules)? else { return Ok(()) };
    let scheme = carriers[0].scheme;
    if carriers.iter().all(|carrier| carrier.scheme == scheme)
        && group.iter().all(|&place| misfit(selection, place, scheme, rules).is_none())
    {
        group
            .iter()
            .zip(carriers)
            .for_each(|(&place, carrier)| carrier.assign(&mut selection.choices[place]));
    }
    Ok(())
}

/// Spares a group the loss of a second rounding, if it is in its scheme already and under one scale.
fn carry_unchanged(selection: &mut Selection, group: &[usize], rules: &Rules) -> Result<()> {
    let Some(carriers) = carriers(selection, group, rules)? else { return Ok(()) };
    let is_unchanged = |(&place, carrier): (&usize, &Carrier)| {
        selection.choices[place].decision == Decision::Encode(carrier.scheme)
            && *carrier == carriers[0]
    };
    if group.iter().zip(&carriers).all(is_unchanged) {
        group
            .iter()
            .zip(carriers)
            .for_each(|(&place, carrier)| carrier.assign(&mut selection.choices[place]));
    }
    Ok(())
}

/// How each member of a group could be carried over, if all could and none is yet.
fn carriers(selection: &Selection, group: &[usize], rules: &Rules) -> Result<Option<Vec<Carrier>>> {
    let carrier = |&place: &usize| match &selection.choices[place] {
        Choice { decision: Decision::Carry(_), .. } => Ok(None),
        choice => Carrier::of(&choice.source.values, rules),
    };
    group.iter().map(carrier).collect()
}
