use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::config::TemplateSettings;
use crate::domain::message::rendering::{Rendering, Templates, Wanted};
use crate::domain::message::submission::{FieldError, Template, numbers};

/// The templates are in its folder `in`, beside a file that they must not reach.
fn folder<T: AsRef<[u8]>>(files: &[(&str, T)]) -> TempDir {
    let top = tempfile::tempdir().unwrap();
    std::fs::write(top.path().join("private.html"), "private").unwrap();
    for (name, contents) in files {
        let path = top.path().join("in").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }
    top
}

fn load(top: &TempDir) -> Result<Catalog, String> {
    let dir = top.path().join("in");
    let relative = |fault: &Fault| fault.to_string().replace(&format!("{}/", dir.display()), "");
    let loaded = Catalog::load(&TemplateSettings { dir: dir.clone(), ..TemplateSettings::default() });
    loaded.map_err(|faults| faults.iter().map(relative).collect::<Vec<_>>().join("\n"))
}

fn render(catalog: &Catalog, channel: Channel, language: &str, variables: Value) -> Result<Rendering, FieldError> {
    let template = Template { name: "t".into(), language: Some(language.into()), variables };
    catalog.render(&template, channel, Wanted { subject: true, body: true }).map(Option::unwrap)
}

/// `source` is the SMS of a file for the primary part of `language`.
fn sms(source: &str, language: &str, variables: Value) -> Result<String, FieldError> {
    let file = (&*format!("t/{}.toml", &language[..2]), format!("[sms]\ntext = '''{source}'''"));
    render(&load(&folder(&[file])).unwrap(), Channel::Sms, language, variables).map(|it| it.text.unwrap_or_default())
}

#[test]
fn a_language_falls_back_to_a_broader_one_and_then_the_default_for_each_channel() {
    let both = "sms.text = 'x'\nwhatsapp.text = 'x'";
    let catalog =
        load(&folder(&[("t/en.toml", both), ("t/es.toml", both), ("t/es_mx.toml", "sms.text = 'x'")])).unwrap();
    let used = |channel, asked| render(&catalog, channel, asked, Value::Null).map(|it| it.rendered.language);
    for (asked, expected) in [("es_MX", "es-MX"), ("ES-mx", "es-MX"), ("es-AR", "es"), ("fr", "en"), ("", "en")] {
        assert_eq!(used(Channel::Sms, asked).unwrap(), expected);
    }
    assert_eq!(used(Channel::Whatsapp, "es_MX").unwrap(), "es");
    assert_eq!(used(Channel::Sms, "Spanish").unwrap_err().field(), "template.language");

    let spanish = load(&folder(&[("t/es.toml", both)])).unwrap();
    let refused = render(&spanish, Channel::Sms, "fr", Value::Null).unwrap_err();
    assert_eq!(refused.to_string(), "template.language: must be one in which the template has [sms]: es");
}

#[test]
fn a_value_stays_text_in_every_part_and_included_file() {
    let file = "[email]\nsubject = 'Hi {{ name }}'\ntext = '{% include \"sign.txt\" %}'\nhtml_file = 'body.html'";
    let body = "{% extends 'shared/layout.html' %}{% block b %}{% include 'sign.txt' %}{% endblock %}";
    let layout = "{% from 'parts.html' import bold %}<p>{% block b %}{% endblock %}{{ bold(name) }}</p>";
    let parts = "{% macro bold(it) %}<b>{{ it }}</b>{% endmacro %}";
    let files = [
        ("t/en.toml", file),
        ("t/body.html", body),
        ("shared/layout.html", layout),
        ("shared/parts.html", parts),
        ("sign.txt", "{{ name }}"),
    ];
    let name = "<i>{{ 7*7 }}\r\nBcc: x";
    let email = render(&load(&folder(&files)).unwrap(), Channel::Email, "en", json!({"name": name})).unwrap();
    assert_eq!((email.subject.unwrap(), email.text.unwrap()), ("Hi <i>{{ 7*7 }} Bcc: x".to_owned(), name.to_owned()));
    let escaped = "&lt;i&gt;{{ 7*7 }}\r\nBcc: x";
    assert_eq!(email.html.unwrap(), format!("<p>{escaped}<b>{escaped}</b></p>"));
}

#[test]
fn a_variable_that_is_missing_or_of_the_wrong_kind_is_named() {
    let given =
        json!({"a": "soon", "b": "soon", "gone": null, "o": {"x": 1}, "rows": [{"price": 1}, {"price": "1,5"}]});
    for (source, field) in [
        ("{{ name }}", "name"),
        ("{{ año }}", "año"),
        ("{{ gone }}", "gone"),
        ("{% if vip %}!{% endif %}{{ name | upper }}", "name"),
        ("{{ o.court }}", "o.court"),
        ("{{ booking.court }}", "booking"),
        ("{{ count + 1 }}", "count"),
        ("{{ items | length }}", "items"),
        ("{{ items | join(', ') }}", "items"),
        ("{% for it in items %}x{% endfor %}", "items"),
        ("{{ at | date }}", "at"),
        ("{{ token | urlencode }}", "token"),
        ("{{ name | e }}", "name"),
        ("{% for line in note | lines %}x{% endfor %}", "note"),
        ("{{ '2030-01-31T18:00:00Z' | time(zone) }}", "zone"),
        ("{{ '2030-01-31T18:00:00Z' | time(tz=zone) }}", "zone"),
        ("{{ '2030-01-31T18:00:00Z' | time(b) }}", "b"),
        ("{{ b | date }}", "b"),
        ("{{ o }}", "o"),
        ("{% for row in rows %}{{ row.price | amount }}{% endfor %}", "rows[1].price"),
    ] {
        let refused = sms(source, "en", given.clone()).expect_err(source);
        assert_eq!(refused.field(), format!("template.variables.{field}"), "{source}: {refused}");
        assert!(refused.to_string().ends_with("(t/en.toml, line 2)"), "{refused}");
    }
    assert_eq!(sms("{{ gone | default('you') }}{{ '!' if vip }}", "en", given).unwrap(), "you");
    let strict = "{{ '%03d' | format(n) }} {{ s | urlencode }} {{ (s | split(' '))[1] }}";
    assert_eq!(sms(strict, "en", json!({"n": 7, "s": "a b"})).unwrap(), "007 a%20b b");
    assert_eq!(sms("x", "en", json!(["Ana"])).unwrap_err().field(), "template.variables");
}

#[test]
fn dates_follow_the_zone_and_the_language() {
    let at = json!({"at": "2030-02-01T00:05:00Z", "summer": "2030-07-03T18:00:00-06:00", "day": "2030-01-31"});
    for (source, language, expected) in [
        ("at | datetime('America/Mexico_City')", "en", "January 31, 2030 at 6:05 PM"),
        ("at | datetime(tz='America/Mexico_City')", "es_MX", "31 de enero de 2030, 18:05"),
        ("at | datetime('Europe/London')", "en-GB", "1 February 2030 at 00:05"),
        ("at | datetime", "de", "2030-02-01 00:05"),
        ("summer | time", "es", "18:00"),
        ("summer | time('Europe/Madrid')", "es", "02:00"),
        ("summer | date(format='%A %-d %b %%B')", "es", "miércoles 3 jul %B"),
        ("day | date('America/Mexico_City')", "en", "January 31, 2030"),
    ] {
        assert_eq!(sms(&format!("{{{{ {source} }}}}"), language, at.clone()).unwrap(), expected);
    }
    for at in [json!("2030-01-31T18:00:00"), json!("2030-01-31"), json!("31/01/2030"), json!(1_900_000_000)] {
        assert_eq!(sms("{{ at | time }}", "en", json!({"at": at})).unwrap_err().field(), "template.variables.at");
    }
}

#[test]
fn amounts_are_exact_and_follow_the_language() {
    for (number, filter, language, expected) in [
        ("1234.5", "amount", "en", "1,234.50"),
        ("1234.5", "amount('eur')", "es", "1.234,50 EUR"),
        ("\"1234567.5\"", "amount('MXN')", "es_MX", "1,234,567.50 MXN"),
        ("1.005", "amount", "en", "1.01"),
        ("-999.995", "amount", "en", "-1,000.00"),
        ("-0.001", "amount", "en", "0.00"),
        ("15990", "amount('CLP')", "es-CL", "15.990 CLP"),
        ("0.5", "amount(decimals=3)", "fr", "0.500"),
        ("12345678901234567890.12", "amount", "en", "12,345,678,901,234,567,890.12"),
    ] {
        let variables = numbers::parse(&format!("{{\"n\": {number}}}")).unwrap();
        assert_eq!(sms(&format!("{{{{ n | {filter} }}}}"), language, variables).unwrap(), expected);
    }
    for n in [json!("1,234.50"), json!("$5"), json!("-"), json!(true), json!(1e300), json!([1])] {
        assert_eq!(sms("{{ n | amount }}", "en", json!({"n": n})).unwrap_err().field(), "template.variables.n");
    }
}

#[test]
fn rendering_is_bounded_in_work_memory_depth_and_size() {
    for (source, said) in [
        ("{% for a in range(n) %}{% for b in range(n) %}{% endfor %}{% endfor %}", "too much time or memory"),
        ("{{ 'x' * n * n }}", "too much time or memory"),
        ("{% macro grow(s) %}{{ grow(s * 100) }}{% endmacro %}{{ grow('x') }}", "too much"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion"),
        ("{{ 'x' * n * 100 }}", "512 KB"),
        ("{{ n // 0 }}", "cannot be rendered"),
    ] {
        let refused = sms(source, "en", json!({"n": 9000})).expect_err(source);
        assert!(refused.field() == "template.variables" && refused.to_string().contains(said), "{source}: {refused}");
    }
    let rows = json!({"rows": vec![json!({"at": "2030-01-31T18:00:00Z", "sum": 12.5}); 2000]});
    let statement = sms("{% for row in rows %}{{ row.at | date }} {{ row.sum | amount }}\n{% endfor %}", "en", rows);
    assert_eq!(statement.unwrap().lines().count(), 2000);
}

#[test]
fn a_fault_is_reported_with_its_line_in_the_file() {
    for (file, expected) in [
        ("[sms]\n\ntext = 'a {{ name'", "line 3: syntax error"),
        ("[sms]\ntext = \"\"\"\n{{ a }}\n\n{{ b c }}\n{{ d }}\"\"\"", "line 5: syntax error"),
        ("[sms]\ntext = \"{{ a }}\\n\\n{{ b c }}\"\n", "line 2: syntax error"),
        (
            "[sms]\ntext = \"\"\"{{ a }} \\\n  b \\\n  {{ c | shout }} {{ d }}\"\"\"",
            "line 4: there is no filter `shout`",
        ),
        ("[sms]\ntext = '{% if a is tall %}x{% endif %}'", "line 2: there is no test `tall`"),
        ("[sms]\ntext = \"{{ a | date('Mexico City') }}\"", "line 2: date: expected a time zone"),
        ("[sms]\ntext = \"{{ a | date(zone='UTC') }}\"", "line 2: date: its arguments are tz and format"),
        ("[sms]\ntext = \"{{ a | amount('$') }}\"", "line 2: amount: expected a currency"),
        ("[sms]\ntext = 'a\n", "line 2: "),
        ("[sms]\ntext = '{{ name.upper() }}'", "line 2: there is no function, method or macro `upper`"),
        ("[sms]\ntext = '{% set it = namespace() %}'", "line 2: there is no function, method or macro `namespace`"),
        ("[sms]\ntext = 5", "line 2: expected text"),
        ("[sms]\ntext = 'a'\nsubject = 'b'", "line 3: unknown key `subject` in [sms]"),
        ("\n[mail]\ntext = 'a'", "line 2: unknown section `mail`"),
        ("\n[email]\nsubject = 'a'", "line 2: [email] needs text"),
        ("# Nothing yet", "line 1: has no [email]"),
        ("[email]\nhtml = '{{ a | safe }}'", "line 2: the filter `safe` cannot be used"),
        ("[email]\nhtml = '{% autoescape false %}{{ a }}{% endautoescape %}'", "line 2: autoescape cannot be used"),
        ("[email]\nhtml = 'a'\nhtml_file = 'b'", "line 3: give html or html_file"),
        ("[email]\nhtml_file = 'none.html'", "line 2: there is no file none.html"),
        ("[email]\nhtml = '''\n\n{% extends 'none.html' %}'''", "line 4: there is no file none.html"),
        ("[email]\nhtml = '{% include page %}'", "line 2: a file must be named in quotes"),
        ("[email]\nhtml = \"{% include page or 'a.html' %}\"", "line 2: a file must be named in quotes"),
        ("[email]\nhtml_file = '../../private.html'", "line 2: ../../private.html leads outside"),
        ("[email]\nhtml = \"{% include '/private.html' %}\"", "line 2: /private.html leads outside"),
        ("[whatsapp.providers.meta]\nlanguage = 'en'", "line 1: [whatsapp.providers.meta] needs a name"),
        ("[whatsapp.providers.meta]\nname = 'a'\nvariables = [\n'a',\n'{{ b',\n]", "line 5: syntax error"),
    ] {
        let fault = load(&folder(&[("t/en.toml", file)])).expect_err(file);
        assert!(fault.starts_with(&format!("t/en.toml, {expected}")), "{file}\n{fault}");
    }
}

#[test]
fn a_fault_in_a_shared_file_is_reported_once_and_in_that_file() {
    let user = "email.html = \"{% extends 'a.html' %}\"";
    let with = |a, b| load(&folder(&[("t/en.toml", user), ("t/es.toml", user), ("a.html", a), ("b.html", b)]));
    assert_eq!(with("\n\n{{ x | shout }}", "").unwrap_err(), "a.html, line 3: there is no filter `shout`");
    let circle = with("{% extends 'b.html' %}", "{% extends 'a.html' %}").unwrap_err();
    assert_eq!(circle, "b.html, line 1: a.html and this file name each other in a circle");
    let catalog = with("{% include 'none.html' ignore missing %}{% include 'b.html' %}", "\n{{ club }}").unwrap();
    let refused = render(&catalog, Channel::Email, "en", Value::Null).unwrap_err();
    assert_eq!(refused.to_string(), "template.variables.club: is required by the template (b.html, line 2)");
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_only_inside_the_folder() {
    let linked = |link: &str, target: &str| {
        let top = folder(&[("t/en.toml", "email.html_file = 'body.html'"), ("..data/body.html", "inside")]);
        std::os::unix::fs::symlink(target, top.path().join("in").join(link)).unwrap();
        load(&top)
    };
    let inside = render(&linked("body.html", "..data/body.html").unwrap(), Channel::Email, "en", Value::Null);
    assert_eq!(inside.unwrap().html.unwrap(), "inside");
    for (link, target) in [("body.html", "../private.html"), ("t/es.toml", "../../private.html"), ("up", "..")] {
        let faults = linked(link, target).unwrap_err();
        assert!(faults.contains(&format!("{link}: leads outside the templates' folder")), "{faults}");
    }
}

#[test]
fn files_as_editors_save_them_give_the_same_text_or_name_the_cause() {
    let clean = "[sms]\ntext = \"\"\"\nAdiós\n{{ name }}\n\"\"\"\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, bytes) in [("t/es.toml", clean.as_bytes()), ("T/ES.TOML", windows.as_bytes()), ("t/es.toml", &utf16)] {
        let strays = ["t/es.toml~", "t/.es.toml.swp", "t/#es.toml#", "t/es.toml.bak", "t/._es.toml", "README.md"];
        let files: Vec<_> = strays.map(|stray| (stray, &b"{{ \xff"[..])).into_iter().chain([(name, bytes)]).collect();
        let rendering = render(&load(&folder(&files)).unwrap(), Channel::Sms, "es", json!({"name": "Ana"}));
        assert_eq!(rendering.unwrap().text.unwrap(), "Adiós\nAna");
    }
    for (name, bytes, expected) in [
        ("t/en.toml", &b"[sms]\ntext = 'Adi\xf3s'"[..], "t/en.toml, line 2: is not UTF-8"),
        ("t/es copy.toml", clean.as_bytes(), "t/es copy.toml: must be named for its language"),
        ("t/en.toml.txt", clean.as_bytes(), "t/en.toml.txt: was saved with .txt"),
        ("t/es_MX.toml", clean.as_bytes(), "t/es_MX.toml: is a second file for the language es-MX"),
    ] {
        let fault = load(&folder(&[("t/es-MX.toml", clean.as_bytes()), (name, bytes)])).unwrap_err();
        assert!(fault.starts_with(expected), "{fault}");
    }
}

#[test]
fn text_that_is_compared_with_a_number_or_is_a_condition_is_read_as_what_it_spells() {
    let owed = "{% if balance > 0 %}owes{% else %}paid{% endif %}{% if late %}, late{% endif %} {{ code }}";
    for (balance, late, expected) in [
        ("0", "FALSE", "paid 007"),
        ("0.00", "0", "paid 007"),
        ("-50", "true", "paid, late 007"),
        ("9.5", "", "owes 007"),
    ] {
        assert_eq!(sms(owed, "en", json!({"balance": balance, "late": late, "code": "007"})).unwrap(), expected);
    }
    assert_eq!(
        sms("{{ n == 1 }} {{ a < b }}", "en", json!({"n": "1", "a": "9", "b": "10"})).unwrap().to_lowercase(),
        "true true"
    );
    assert_eq!(
        sms(owed, "en", json!({"balance": "1,5", "code": 1})).unwrap_err().field(),
        "template.variables.balance"
    );
    assert_eq!(sms("{{ k | trim }}", "en", json!({"k": {"a": 1}})).unwrap_err().field(), "template.variables.k");
}
