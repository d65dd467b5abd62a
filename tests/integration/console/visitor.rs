//! A browser without scripts: it keeps cookies, follows redirects and submits the forms that it is shown.

use std::collections::BTreeMap;

use reqwest::{Method, RequestBuilder};

use crate::harness::{Answer, App, Client};

#[derive(Clone)]
pub struct Visitor {
    pub client: Client,
    pub cookies: BTreeMap<String, String>,
}

impl Visitor {
    pub fn stranger(client: &Client) -> Self {
        Self { client: client.clone(), cookies: BTreeMap::new() }
    }

    /// Signed in with the client's key.
    pub async fn signed_in(client: &Client) -> Self {
        let mut visitor = Self::stranger(client);
        let form = visitor.open("/console").await;
        visitor.submit(&form, "/sign-in", &[("key", &client.token)]).await.says("Sign out");
        visitor
    }

    pub async fn support(app: &App) -> Self {
        Self::signed_in(&app.key("marta", "support").await).await
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let cookies: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        self.client.http.request(method, format!("{}{path}", self.client.url)).header("cookie", cookies.join("; "))
    }

    pub async fn send(&mut self, mut request: RequestBuilder) -> Page {
        loop {
            let answer = Answer::to(request).await;
            for line in answer.headers.get_all("set-cookie").iter().map(|line| line.to_str().unwrap()) {
                let (name, value) = line.split(';').next().unwrap().split_once('=').unwrap();
                self.cookies.insert(name.to_owned(), value.to_owned());
                self.cookies.retain(|kept, _| kept != name || !line.contains("Max-Age=0"));
            }
            let Some(next) = answer.headers.get("location") else { return Page::new(answer) };
            request = self.request(Method::GET, next.to_str().unwrap());
        }
    }

    pub async fn open(&mut self, path: &str) -> Page {
        self.send(self.request(Method::GET, path)).await
    }

    pub async fn message(&mut self, id: &str) -> Page {
        self.open(&format!("/console/messages/{id}")).await
    }

    pub async fn search(&mut self, query: &str) -> Page {
        self.send(self.request(Method::GET, "/console/trace").query(&[("q", query)])).await
    }

    /// Submits the form whose action ends so, with what it holds and what is typed over that.
    pub async fn submit(&mut self, page: &Page, action: &str, typed: &[(&str, &str)]) -> Page {
        let (action, mut fields) = page.form(action).unwrap_or_else(|| panic!("no form {action} in {}", page.text));
        fields.extend(typed.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        self.send(self.request(Method::POST, &action).form(&fields)).await
    }
}

pub struct Page {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub html: String,
    /// What a reader sees, with one space between words.
    pub text: String,
}

fn unescaped(html: &str) -> String {
    let entities = [("&#60;", "<"), ("&#62;", ">"), ("&#34;", "\""), ("&#39;", "'"), ("&#38;", "&"), ("&amp;", "&")];
    entities.iter().fold(html.to_owned(), |text, (entity, character)| text.replace(entity, character))
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    Some(unescaped(tag.split('>').next()?.split_once(&format!(" {name}=\""))?.1.split('"').next()?))
}

fn text_of(html: &str) -> String {
    let pieces = html.split('<').map(|piece| piece.split_once('>').map_or("", |(_, text)| text));
    unescaped(&pieces.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "))
}

impl Page {
    pub fn new(Answer { status, headers, text: html, .. }: Answer) -> Self {
        assert!(!html.contains('⟦'), "a sentence is missing from {}", text_of(&html));
        Self { status, headers, text: text_of(&html), html }
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.text.contains(words), "{words:?} is not in {}", self.text);
        self
    }

    /// Nowhere in its source.
    #[track_caller]
    pub fn lacks(&self, words: &str) -> &Self {
        assert!(!self.html.contains(words), "{words:?} is in {}", self.text);
        self
    }

    #[track_caller]
    pub fn has_status(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    /// The action and the fields of the posted form whose action ends so.
    pub fn form(&self, action: &str) -> Option<(String, BTreeMap<String, String>)> {
        self.html.split("<form").find_map(|form| {
            attribute(form, "method")?;
            let inputs = form.split("</form>").next()?.split("<input").skip(1);
            let fields = inputs.filter_map(|input| attribute(input, "name").zip(attribute(input, "value")));
            Some((attribute(form, "action").filter(|path| path.ends_with(action))?, fields.collect()))
        })
    }

    /// Where the first link that holds these words leads.
    #[track_caller]
    pub fn link(&self, words: &str) -> String {
        let mut links = self.html.split("<a").skip(1).filter_map(|rest| Some(rest.split_once("</a>")?.0));
        let link = links.find(|link| text_of(link).contains(words));
        link.and_then(|link| attribute(link, "href")).unwrap_or_else(|| panic!("no link {words:?} in {}", self.text))
    }
}
