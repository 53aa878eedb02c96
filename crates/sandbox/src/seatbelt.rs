//! A [`Policy`] as a profile for macOS's Seatbelt, in which the last rule that matches decides.

use std::path::Path;

use crate::Policy;
use crate::policy::RANDOM_LENGTH;

/// All that isn't listed is denied. The services are those that fonts, user names, time zones and TLS need. `SecurityServer`
/// also unlocks keychains, but its client has to read the keychain's file, and the user's are hidden with `~/Library`.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read user-preference-read ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup
  (global-name "com.apple.FontObjectsServer" "com.apple.fonts" "com.apple.system.opendirectoryd.libinfo"
    "com.apple.system.notification_center" "com.apple.trustd.agent" "com.apple.bsd.dirhelper"
    "com.apple.SecurityServer"))
(allow file-read*)
"#;

/// The system gives a process this extension for each terminal that it makes. There is no such mark on a Unix socket, and
/// a rule by path would also cover another program's socket that was moved there, so those stay denied.
const OWN_TERMINALS: &str = r#"(allow pseudo-tty)
(allow file-read-data file-write-data file-ioctl (literal "/dev/ptmx"))
(allow file-read-data file-write* file-ioctl
  (require-all (regex "^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"#;

const OPEN_NETWORK: &str = r#"(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd" "com.apple.dnssd.service"))
"#;

/// Seatbelt can't tell who listens on a port, so connecting takes a rule for that port.
const OWN_PORTS: &str = "(allow network-bind network-inbound (local tcp \"localhost:*\"))\n";

pub fn profile(policy: &Policy) -> String {
    let mut profile = [BASE, &file_rules(policy).join("\n"), "\n", OWN_TERMINALS].concat();
    let Some(hosts) = &policy.hosts else { return profile + OPEN_NETWORK };
    profile += OWN_PORTS;
    // Seatbelt can name no host but this machine, so the others are reached through the proxy alone.
    for host in hosts.iter().filter(|host| ["localhost", "127.0.0.1", "::1"].contains(&host.name.as_str())) {
        let port = host.port.map_or("*".to_owned(), |port| port.to_string());
        profile += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
    }
    profile
}

fn file_rules(policy: &Policy) -> Vec<String> {
    const DENY: &str = "deny file-read-data file-write*";
    const WRITE: &str = "allow file-read-data file-write*";
    let under = |action: &str, path: &Path| format!("({action} (subpath {}))", quoted(&path.to_string_lossy()));
    let regex = |folder: &Path, pattern: &str| {
        let folder = escaped(folder.to_string_lossy().trim_end_matches('/'));
        format!("(regex {})", quoted(&format!("^{folder}{pattern}")))
    };
    let matching = |action: &str, folder: &Path, pattern: &str| format!("({action} {})", regex(folder, pattern));
    let random = "[0-9A-Za-z]".repeat(RANDOM_LENGTH);
    let temp_folders = format!("/(.*/)?({}){random}({random})?(/|$)", any_of(&policy.temp_prefixes, escaped));
    let protected_names = format!("/(.*/)?({})(/|$)", any_of(&policy.protected_names, in_any_case));
    let only_inert_names = format!("(/([^./][^/]*|{}))*$", any_of(&policy.inert_names, escaped));
    let protect_dot_names = |folder: &Path| {
        let (inside, inert) = (regex(folder, "/"), regex(folder, &only_inert_names));
        format!("(deny file-write* (require-all {inside} (require-not {inert})))")
    };
    let depth = |path: &Path| path.iter().count();

    // The longest path has to come last, and at the same length a grant has to follow a denial.
    let mut rules: Vec<_> = policy.hidden.iter().map(|path| (depth(path), under(DENY, path))).collect();
    rules.extend(policy.homes.iter().map(|home| (depth(home) + 1, matching(DENY, home, r"/\."))));
    rules.extend(policy.protected.iter().map(|path| (depth(path), under("deny file-write*", path))));
    rules.push((0, matching(DENY, Path::new("/"), &temp_folders)));
    for path in &policy.read {
        rules.push((depth(path), under("allow file-read-data", path)));
        rules.push((depth(path), matching(DENY, path, &temp_folders)));
    }
    for path in &policy.write {
        rules.push((depth(path), under(WRITE, path)));
        rules.push((depth(path), matching("deny file-write*", path, &protected_names)));
        rules.push((depth(path), protect_dot_names(path)));
        rules.push((depth(path), matching(DENY, path, &temp_folders)));
    }
    rules.sort_by_key(|(depth, _)| *depth);

    let mut rules: Vec<_> = rules.into_iter().map(|(_, rule)| rule).collect();
    rules.extend(policy.own.iter().map(|path| under(WRITE, path)));
    if policy.is_isolated() {
        // The loader opens the root folder itself.
        rules.push(r#"(allow file-read-data (literal "/"))"#.to_owned());
    }
    let named = [&policy.write, &policy.own, &policy.read, &policy.hidden, &policy.protected, &policy.pinned];
    let mut pinned: Vec<_> = named.into_iter().flatten().flat_map(|path| path.ancestors()).collect();
    pinned.sort();
    pinned.dedup();
    let pin = |path: &Path| {
        format!("(deny file-write-unlink file-write-create (literal {}))", quoted(&path.to_string_lossy()))
    };
    rules.extend(pinned.into_iter().map(pin));
    rules
}

/// A regex for any of the names, in which a `*` stands for any text.
fn any_of(names: &[String], to_regex: fn(&str) -> String) -> String {
    let choice = |name: &String| name.split('*').map(to_regex).collect::<Vec<_>>().join("[^/]*");
    names.iter().map(choice).collect::<Vec<_>>().join("|")
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

fn escaped(text: &str) -> String {
    text.chars()
        .flat_map(|letter| r"\.+*?()|[]{}^$".contains(letter).then_some('\\').into_iter().chain([letter]))
        .collect()
}

fn in_any_case(name: &str) -> String {
    let either = |letter: char| match letter.is_ascii_alphabetic() {
        true => format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase()),
        false => letter.to_string(),
    };
    escaped(name).chars().map(either).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Host;

    #[test]
    fn the_longest_path_comes_last() {
        let text = profile(&Policy {
            write: vec!["/Users/a/.hidden/work".into()],
            hidden: vec!["/Users/a/.hidden/work/r.db".into()],
            homes: vec!["/Users/a".into()],
            ..Policy::default()
        });
        let rules = [r#"(regex "^/Users/a/\\.")"#, r#"(subpath "/Users/a/.hidden/work")"#, r#"work/r.db"))"#];
        assert!(rules.map(|rule| text.find(rule).unwrap()).is_sorted());
    }

    #[test]
    fn other_temp_folders_are_denied_after_each_grant_but_the_sandboxes_own() {
        let text = profile(&Policy {
            write: vec!["/tmp/RtmpAb12Cd/work".into()],
            own: vec!["/tmp/Rtmp0123456789ab".into()],
            temp_prefixes: vec!["Rtmp".into(), "arf-mcp-".into()],
            ..Policy::default()
        });
        let rules = [
            r#"(deny file-read-data file-write* (regex "^/(.*/)?(Rtmp|arf-mcp-)[0-9A-Za-z]"#,
            r#"(allow file-read-data file-write* (subpath "/tmp/RtmpAb12Cd/work"))"#,
            r#"(deny file-read-data file-write* (regex "^/tmp/RtmpAb12Cd/work/(.*/)?(Rtmp|arf-mcp-)[0-9A-Za-z]"#,
            r#"(allow file-read-data file-write* (subpath "/tmp/Rtmp0123456789ab"))"#,
        ];
        assert!(rules.map(|rule| text.find(rule).unwrap()).is_sorted());
    }

    #[test]
    fn dot_names_are_protected_unless_they_are_inert_or_granted() {
        let text = profile(&Policy {
            write: vec!["/p".into(), "/p/.data".into()],
            inert_names: vec![".here".into(), ".Rd2pdf*".into()],
            ..Policy::default()
        });
        let rules = [
            r#"(require-all (regex "^/p/") (require-not (regex "^/p(/([^./][^/]*|\\.here|\\.Rd2pdf[^/]*))*$")))"#,
            r#"(allow file-read-data file-write* (subpath "/p/.data"))"#,
        ];
        assert!(rules.map(|rule| text.find(rule).unwrap()).is_sorted());
    }

    #[test]
    fn a_path_stays_text() {
        let text = profile(&Policy {
            write: vec![r#"/a") (allow default) ("+"#.into()],
            protected_names: vec!["rv.*".into()],
            ..Policy::default()
        });
        assert!(text.contains(r#"(subpath "/a\") (allow default) (\"+")"#));
        assert!(text.contains(r#"(regex "^/a\"\\) \\(allow default\\) \\(\"\\+/(.*/)?([rR][vV]\\.[^/]*)(/|$)")"#));
    }

    #[test]
    fn only_this_machine_is_reached_directly() {
        let host = |name: &str, port| Host { name: name.into(), port: Some(port) };
        let text = profile(&Policy { hosts: Some(vec![host("127.0.0.1", 9), host("db", 5432)]), ..Policy::default() });
        let network: Vec<_> = text.lines().filter(|line| line.contains("network")).collect();
        assert_eq!(network, [OWN_PORTS.trim_end(), r#"(allow network-outbound (remote tcp "localhost:9"))"#]);
    }
}
