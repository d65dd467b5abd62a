//! One line from a client, read as loosely as old programs write it.

#[derive(Debug, PartialEq)]
pub(super) enum SmtpCommand<'a> {
    Hello {
        extended: bool,
    },
    Auth {
        mechanism: &'a str,
        first_answer: Option<&'a str>,
    },
    Mail {
        sender: &'a str,
        size: Option<usize>,
    },
    Recipient(&'a str),
    Data,
    Reset,
    StartTls,
    Quit,
    /// A web page can make a browser on a listed network post commands to us.
    Http,
    /// It has this reply, and changes nothing.
    Answered(&'static str),
}

pub(super) fn read(line: &str) -> SmtpCommand<'_> {
    let (verb, rest) = line.trim().split_once([' ', '\t']).unwrap_or((line.trim(), ""));
    let rest = rest.trim_start();
    match verb.to_ascii_uppercase().as_str() {
        "EHLO" => SmtpCommand::Hello { extended: true },
        "HELO" => SmtpCommand::Hello { extended: false },
        "AUTH" => {
            let mut words = rest.split_whitespace();
            SmtpCommand::Auth { mechanism: words.next().unwrap_or_default(), first_answer: words.next() }
        }
        "MAIL" => path("from", rest).map_or(SmtpCommand::Answered("501 5.5.4 expected MAIL FROM:<address>"), mail),
        "RCPT" => match path("to", rest) {
            Some((address, _)) if !address.is_empty() => SmtpCommand::Recipient(address),
            _ => SmtpCommand::Answered("501 5.5.4 expected RCPT TO:<address>"),
        },
        "DATA" => SmtpCommand::Data,
        "RSET" => SmtpCommand::Reset,
        "QUIT" => SmtpCommand::Quit,
        "NOOP" => SmtpCommand::Answered("250 2.0.0 OK"),
        "VRFY" => SmtpCommand::Answered("252 2.0.0 addresses are checked when a mail is sent"),
        "HELP" => SmtpCommand::Answered("214 2.0.0 EHLO, AUTH, MAIL, RCPT, DATA, RSET, NOOP and QUIT"),
        "STARTTLS" if rest.is_empty() => SmtpCommand::StartTls,
        "STARTTLS" => SmtpCommand::Answered("501 5.5.4 STARTTLS takes no parameters"),
        "GET" | "POST" | "PUT" | "HEAD" | "OPTIONS" | "CONNECT" | "HOST:" => SmtpCommand::Http,
        _ => SmtpCommand::Answered("500 5.5.2 unknown command"),
    }
}

/// Other parameters that we do not offer ask for nothing that could lose a mail, so they are passed over.
fn mail<'a>((sender, parameters): (&'a str, &str)) -> SmtpCommand<'a> {
    if parameters.to_ascii_uppercase().contains("BODY=BINARYMIME") {
        return SmtpCommand::Answered("555 5.5.4 BINARYMIME is not offered");
    }
    let named = parameters.split_whitespace().filter_map(|parameter| parameter.split_once('='));
    match named.filter(|(name, _)| name.eq_ignore_ascii_case("size")).map(|(_, size)| size).next() {
        Some(size) if size.is_empty() || !size.bytes().all(|byte| byte.is_ascii_digit()) => {
            SmtpCommand::Answered("501 5.5.4 SIZE must be a number")
        }
        size => SmtpCommand::Mail { sender, size: size.map(|size| size.parse().unwrap_or(usize::MAX)) },
    }
}

/// The address after `FROM:` or `TO:`, and what follows it. Some programs put a name before the address, write its
/// brackets twice, or leave them out.
fn path<'a>(word: &str, text: &'a str) -> Option<(&'a str, &'a str)> {
    let (_, rest) = text.split_once(':').filter(|(given, _)| given.trim().eq_ignore_ascii_case(word))?;
    let (mut start, mut quoted, mut escaped) = (None, false, false);
    let closes = |&(place, c): &(usize, char)| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        start = if c == '<' && !quoted { Some(place + 1) } else { start };
        c == '>' && !quoted
    };
    let (address, parameters) = match (rest.char_indices().find(closes), start) {
        (Some((end, _)), Some(start)) => (&rest[start..end], &rest[end + 1..]),
        _ => rest.trim().split_once(' ').unwrap_or((rest.trim(), "")),
    };
    let after_route = address.starts_with('@').then(|| address.split_once(':')).flatten();
    Some((after_route.map_or(address, |(_, address)| address).trim(), parameters))
}
