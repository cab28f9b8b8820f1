//! Reads a `.properties` file. It holds passwords, so an error names the line and never shows a value.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use millstream_kafka::Kafka;

const MAX_BYTES: u64 = 1 << 20;
/// Most saved files have it, and the command line names the brokers.
const PASSED_OVER: [&str; 2] = ["bootstrap.servers", "metadata.broker.list"];
/// The beginnings of properties that only Java's client has, and what librdkafka takes in their place.
const JAVAS: [(&str, &str); 5] = [
    ("sasl.jaas.config", "sasl.username and sasl.password"),
    ("ssl.truststore.", "ssl.ca.location, with a PEM file"),
    ("ssl.keystore.type", "ssl.keystore.location alone, with a PKCS#12 file"),
    ("key.serializer", "nothing"),
    ("value.serializer", "nothing"),
];

pub(super) fn read(path: &Path) -> anyhow::Result<Vec<(String, String)>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "a properties file may have 1 MiB at most");
    parse(&encoding_rs::UTF_8.decode(&bytes).0)
}

fn parse(text: &str) -> anyhow::Result<Vec<(String, String)>> {
    let text = text.replace("\r\n", "\n");
    let mut lines = (1..).zip(text.split(['\n', '\r']).map(str::trim));
    let mut found = BTreeMap::new();
    while let Some((number, line)) = lines.next() {
        if line.is_empty() || line.starts_with(['#', '!']) {
            continue;
        }
        let (mut whole, mut last) = (line.to_owned(), line);
        while last.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1 {
            whole.pop();
            last = lines.next().map_or("", |(_, next)| next);
            whole.push_str(last);
        }
        let Some((name, value)) = property(&whole).with_context(|| format!("line {number}"))? else { continue };
        match found.get(&name) {
            Some((first, other)) if *other != value => bail!("line {number}: {name} has another value in line {first}"),
            _ => found.insert(name, (number, value)),
        };
    }
    Ok(found.into_iter().map(|(name, (_, value))| (name, value)).collect())
}

fn property(line: &str) -> anyhow::Result<Option<(String, String)>> {
    ensure!(!line.contains(['\0', char::REPLACEMENT_CHARACTER]), "this is not UTF-8 text; save the file as UTF-8");
    // What does not look like a name is not shown, for it may be a piece of a key or a password.
    let is_name = |name: &str| {
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._".contains(&byte);
        !name.is_empty() && name.bytes().all(is_plain)
    };
    let parts = line.split_once(['=', ':']).map(|(name, value)| (name.trim_end(), value.trim_start()));
    let (name, value) =
        parts.filter(|(name, _)| is_name(name)).context("this is not name=value, with a name in lower case")?;
    if PASSED_OVER.contains(&name) {
        return Ok(None);
    }
    if let Some((_, instead)) = JAVAS.iter().find(|(start, _)| name.starts_with(start)) {
        bail!("{name} is a property of Java's client; in its place give {instead}");
    }
    let is_quoted =
        ['"', '\''].iter().any(|&quote| value.strip_prefix(quote).is_some_and(|rest| rest.ends_with(quote)));
    ensure!(!is_quoted, "the value is in quotes; take them off, or put \\ before the first if they belong to it");
    let value = unescape(value)?;
    Kafka::new("").set(name, &value).check_properties().map_err(|why| anyhow!(why))?;
    Ok(Some((name.to_owned(), value)))
}

/// Java drops a backslash that begins no escape, and librdkafka's tools keep it. So that one is refused.
fn unescape(value: &str) -> anyhow::Result<String> {
    let (mut characters, mut plain) = (value.chars(), String::new());
    while let Some(character) = characters.next() {
        plain.push(match (character == '\\').then(|| characters.next()) {
            None => character,
            Some(Some('n')) => '\n',
            Some(Some(escaped @ ('\\' | ':' | '=' | '#' | '!' | ' ' | '"' | '\''))) => escaped,
            Some(_) => bail!("the value has a backslash that could be an escape or itself; write \\\\ for a backslash"),
        });
    }
    Ok(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved(bytes: impl AsRef<[u8]>) -> Result<Vec<(String, String)>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path()).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = "client.id=desk\nsasl.password=é#=:x\n";
        let expected = Ok(vec![("client.id".into(), "desk".into()), ("sasl.password".into(), "é#=:x".into())]);
        for text in [
            clean,
            &clean.replace('\n', "\r\n"),
            &clean.replace('\n', "\r"),
            &format!("\u{FEFF}{clean}{clean}"),
            "# ours \\\n\n ! too\n\tclient.id : desk \nbootstrap.servers=a:1\nsasl.password = é#=:x",
            "client.id=de\\\n    sk\nsasl.password=é\\#\\=\\:x\n",
        ] {
            assert_eq!(saved(text), expected, "{text:?}");
        }
        let utf16: Vec<u8> = format!("\u{FEFF}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(saved(utf16), expected);
    }

    #[test]
    fn a_refusal_names_the_line_and_no_value() {
        for (line, words) in [
            (&b"hunter2"[..], "not name=value"),
            (b"Xhunter2==", "not name=value"),
            (b"sasl.password hunter2=", "not name=value"),
            (b"sasl.pasword=hunter2", "sasl.pasword"),
            (b"security.protocol=hunter2", "security.protocol"),
            (b"debug=all,hunter2", "debug"),
            (b"isolation.level=hunter2", "read_committed"),
            (b"client.id=hunter2", "another value in line 1"),
            (b"sasl.password=hunter2\\x", "backslash"),
            (b"sasl.password='hunter2'", "in quotes"),
            (b"sasl.password=hunter2\xe9", "UTF-8"),
            (b"sasl.jaas.config=Plain required \\\n password=\"hunter2\";", "sasl.username and sasl.password"),
        ] {
            let error = saved([b"client.id=desk\r\n\r\n", line].concat()).unwrap_err();
            assert!(error.starts_with("line 3: ") && error.contains(words) && !error.contains("hunter2"), "{error}");
        }
    }
}
