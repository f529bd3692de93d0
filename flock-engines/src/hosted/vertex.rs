//! The address of a project on Vertex AI, from the variables that Google's own clients read.

use crate::model::Access;

const PROJECT: &str = "GOOGLE_CLOUD_PROJECT";
const LOCATION: &str = "GOOGLE_CLOUD_LOCATION";

pub(super) fn url(access: &Access, environment: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    if access.token_source.is_none() && access.api_key.is_none() {
        return Err("Vertex AI needs a `token_source` that gives Google Cloud access tokens".to_owned());
    }
    if let Some(url) = &access.base_url {
        return Ok(url.clone());
    }
    // They become parts of the URL. A project's id may begin with a domain and a colon.
    let variable = |name: &str, others: &str| match environment(name).map(|value| value.trim().to_owned()) {
        Some(value) if value.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c)) => {
            Ok(Some(value).filter(|value| !value.is_empty()))
        }
        Some(_) => Err(format!("{name} holds a character that no such name has")),
        None => Ok(None),
    };
    let project = variable(PROJECT, "-.:")?.ok_or_else(|| {
        format!("{PROJECT} is not set; set it, or call `base_url` with a URL that ends in `/locations/<location>`")
    })?;
    let location = variable(LOCATION, "-")?.unwrap_or_else(|| "global".to_owned());
    let host = match location.as_str() {
        "global" => "aiplatform.googleapis.com".to_owned(),
        "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
        _ => format!("{location}-aiplatform.googleapis.com"),
    };
    Ok(format!("https://{host}/v1/projects/{project}/locations/{location}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_follows_the_location_which_cannot_name_another() {
        let access = Access { api_key: Some("token".into()), ..Access::default() };
        let at = |location: &str| url(&access, |name| Some(if name == PROJECT { "shop" } else { location }.to_owned()));
        assert_eq!(at("").unwrap(), "https://aiplatform.googleapis.com/v1/projects/shop/locations/global");
        assert!(at("europe-west4").unwrap().starts_with("https://europe-west4-aiplatform.googleapis.com/"));
        assert!(at("eu").unwrap().starts_with("https://aiplatform.eu.rep.googleapis.com/"));
        assert!(at("other.invalid/").unwrap_err().contains(LOCATION));
        assert!(url(&access, |_| None).unwrap_err().contains(PROJECT));
    }
}
