//! What the variables and the token file mean.

use super::*;

pub(super) fn variables<'a>(pairs: &'a [(&str, &str)]) -> impl Fn(&str) -> Option<String> + 'a {
    |name| pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned())
}

#[test]
fn the_token_comes_from_a_variable_or_else_from_the_token_file() {
    let home = tempfile::tempdir().unwrap();
    for file in [".cache/huggingface/token", "xdg/huggingface/token", "hf/token", "chosen"] {
        let path = home.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{file}\r\n")).unwrap();
    }
    let token = |pairs: &[(&str, &str)]| Hub::from_variables(variables(pairs), Some(home.path())).unwrap().token;
    let mut pairs = Vec::new();
    for (name, value, expected) in [
        ("HF_HUB_CACHE", "~/hf/hub", Some(".cache/huggingface/token")),
        ("XDG_CACHE_HOME", "~/xdg", Some("xdg/huggingface/token")),
        ("HF_HOME", "~/hf", Some("hf/token")),
        ("HF_TOKEN_PATH", "~/chosen", Some("chosen")),
        ("HUGGING_FACE_HUB_TOKEN", "older", Some("older")),
        ("HF_TOKEN", " newer\n", Some("newer")),
        ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", None),
    ] {
        pairs.push((name, value));
        assert_eq!(token(&pairs).as_deref(), expected, "{name}");
    }
    assert_eq!(token(&[("HF_TOKEN", " "), ("HF_HOME", "~/hf")]).as_deref(), Some("hf/token"));
    assert_eq!(token(&[("HF_TOKEN_PATH", "~/absent")]), None);
}

#[test]
fn the_most_specific_variable_names_the_cache() {
    let all = [("HF_HUB_CACHE", "a"), ("HUGGINGFACE_HUB_CACHE", "b"), ("HF_HOME", "c"), ("XDG_CACHE_HOME", "d")];
    for (skipped, expected) in ["a", "b", "c/hub", "d/huggingface/hub"].into_iter().enumerate() {
        assert_eq!(Hub::from_variables(variables(&all[skipped..]), None).unwrap().cache, Path::new(expected));
    }
    assert!(matches!(Hub::from_variables(variables(&[]), None), Err(LocalError::NoCache)));
}
