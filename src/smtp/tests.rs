use proptest::prelude::*;

use super::command::{SmtpCommand, read};
use super::data::{EndFinder, unstuffed};
use crate::domain::seeded;

#[test]
fn an_address_is_found_however_it_is_written() {
    for (line, address) in [
        ("RCPT TO:<ana@example.com>", "ana@example.com"),
        ("rcpt  to : < ana@example.com > NOTIFY=NEVER ORCPT=rfc822;<x@example.com>", "ana@example.com"),
        ("RCPT TO:ana@example.com", "ana@example.com"),
        ("RCPT TO:<<ana@example.com>>", "ana@example.com"),
        ("RCPT TO:<Ana <ana@example.com>>", "ana@example.com"),
        (r#"RCPT TO:"Ruiz, <Ana>" <ana@example.com>"#, "ana@example.com"),
        ("RCPT TO:<@relay.example.org:ana@example.com>", "ana@example.com"),
        (r#"RCPT TO:<"a>\"b"@example.com>"#, r#""a>\"b"@example.com"#),
        ("RCPT TO:<postmaster>", "postmaster"),
    ] {
        assert_eq!(read(line), SmtpCommand::Recipient(address), "{line}");
    }
    assert_eq!(read("MAIL FROM:<> BODY=8BITMIME size=12 AUTH=<>"), SmtpCommand::Mail { sender: "", size: Some(12) });
    assert_eq!(
        read(&format!("MAIL FROM:<> SIZE={}", "9".repeat(30))),
        SmtpCommand::Mail { sender: "", size: Some(usize::MAX) }
    );
    for line in ["RCPT TO:<>", "RCPT <ana@example.com>", "MAIL FROM:<a@example.com> SIZE=-1", "MAIL", ""] {
        assert!(matches!(read(line), SmtpCommand::Answered(reply) if reply.starts_with("50")), "{line}");
    }
}

#[test]
fn only_a_dot_between_two_crlf_ends_the_data() {
    for other in ["\n.\n", "\n.\r\n", "\r\n.\n", "\r.\r", "\r\n.\r", "\r.\r\n", "\r\n\0.\r\n", "\r\n..\r\n"] {
        let data = format!("a{other}MAIL FROM:<>\r\n.\r\n");
        assert_eq!(EndFinder::new().find(format!("{data}QUIT\r\n").as_bytes()), Some(data.len()), "{other:?}");
    }
    assert_eq!(EndFinder::new().find(b".\r\n"), Some(3));
    assert_eq!(unstuffed(b"..a\r\nb\n.\n.c\n..d\r\n.\ne\r\n"), b".a\r\nb\n.\n.c\n.d\r\n.\ne\r\n");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn stuffed_lines_come_back_wherever_the_packets_end(lines in prop::collection::vec("[.a ]{0,3}", 0..8), packet in 1..9usize) {
        let mail: String = lines.iter().map(|line| format!("{line}\r\n")).collect();
        let data: String = lines.iter().map(|line| format!("{}{line}\r\n", &line[..usize::from(line.starts_with('.'))])).collect();
        let (sent, mut finder) = (format!("{data}.\r\nQUIT\r\n"), EndFinder::new());
        let end = sent.as_bytes().chunks(packet).enumerate().find_map(|(n, bytes)| Some(n * packet + finder.find(bytes)?));
        prop_assert_eq!(end, Some(data.len() + 3));
        prop_assert_eq!(unstuffed(data.as_bytes()), mail.as_bytes());
    }

    #[test]
    fn an_address_is_always_a_piece_of_its_line(line in "(RCPT TO|MAIL FROM|AUTH):?[<>\"\\\\ @:=aé✓]{0,12}") {
        if let SmtpCommand::Recipient(address) | SmtpCommand::Mail { sender: address, .. } = read(&line) {
            prop_assert!(line.contains(address) && address.trim() == address);
        }
    }
}
