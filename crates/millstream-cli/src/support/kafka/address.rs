//! `HOST:PORT[,HOST:PORT…]`, and `kafka://` with those and a topic.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

/// Kafka's own limit.
const MAX_TOPIC_BYTES: usize = 249;

/// The same brokers are equal in whichever order they were written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Brokers(BTreeSet<String>);

impl FromStr for Brokers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('@') {
            return Err("a user name and a password belong in --kafka-config".into());
        }
        let is_host = |host: &str| {
            let inner = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
            let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
            inner.map_or(!host.is_empty() && host.bytes().all(is_name), |ip| ip.parse::<std::net::Ipv6Addr>().is_ok())
        };
        let broker = |broker: &str| match broker.rsplit_once(':') {
            Some((host, port)) if is_host(host) && port.parse::<std::num::NonZeroU16>().is_ok() => {
                Ok(broker.to_ascii_lowercase())
            }
            _ => Err(format!("the broker {broker:?} is not HOST:PORT")),
        };
        text.split(',').map(str::trim).map(broker).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Brokers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(String::as_str)).join(","))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Topic {
    pub(crate) brokers: Brokers,
    pub(crate) name: String,
}

impl FromStr for Topic {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.strip_prefix("kafka://").and_then(|rest| rest.split_once('/'));
        let (brokers, name) = parts.filter(|(_, name)| !name.is_empty()).ok_or("a topic is kafka://HOST:PORT/TOPIC")?;
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if name.len() > MAX_TOPIC_BYTES || !name.bytes().all(is_legal) || [".", ".."].contains(&name) {
            return Err(format!(
                "a topic's name has up to {MAX_TOPIC_BYTES} letters, digits, dots, dashes and underscores"
            ));
        }
        Ok(Self { brokers: brokers.parse()?, name: name.to_owned() })
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kafka://{}/{}", self.brokers, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_brokers_are_one_cluster_in_any_order() {
        let [one, other] =
            ["kafka://B:2,[::1]:1/T", "kafka://[::1]:1, b:2,b:2/T"].map(|text| text.parse::<Topic>().unwrap());
        assert_eq!((&one, one.to_string().as_str()), (&other, "kafka://[::1]:1,b:2/T"));
    }
}
