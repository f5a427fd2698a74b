//! The command's names for the options that narrowcast-checkpoint's messages mention.

/// Each such option by the method that sets it, and its flag.
const FLAGS: [(&str, &str); 12] = [
    ("`activations`", "--activations"),
    ("`calibration`", "--calibration"),
    ("`engine`", "--for"),
    ("`force`", "--force"),
    ("`group_size`", "--group-size"),
    ("`keep`", "--keep"),
    ("`layer`", "--layer"),
    ("`overflow`", "--overflow"),
    ("`source`", "--from"),
    ("`threads`", "--threads"),
    ("`to`", "--to"),
    ("`assume_unscaled`", "--assume-unscaled"),
];

pub(crate) fn spell(message: &str) -> String {
    FLAGS.iter().fold(message.into(), |message, (option, flag)| message.replace(option, flag))
}
