//! Which files a model can read.

use super::*;

async fn read(folder: impl AsRef<Path>, path: &str) -> String {
    let arguments = json!({ "skill": "refund-policy", "path": path });
    call(desk(folder).engine(calls_tool), "read_skill_file", arguments).await.unwrap()
}

fn refusal(folder: impl AsRef<Path>) -> String {
    Skills::open(folder).unwrap_err().to_string()
}

#[tokio::test]
async fn a_path_leads_only_to_the_text_files_of_the_skill() {
    let folder = library();
    write(&folder, "refund-policy/.env", "KEY=1");
    write(&folder, "refund-policy/logo.png", b"\x89PNG\0");
    write(&folder, "refund-policy/fits.txt", "a".repeat(100_000));
    write(&folder, "refund-policy/long.txt", "a".repeat(100_001));
    write(&folder, "refund-policy/scripts/pay.sh", "#!/bin/sh\necho paid");
    assert_eq!(read(&folder, "./references/limits.md").await, "abc");
    assert_eq!(read(&folder, "scripts/pay.sh").await, "#!/bin/sh\necho paid");
    assert_eq!(read(&folder, "fits.txt").await.len(), 100_000);
    assert!(read(&folder, "logo.png").await.ends_with("because it is not text in UTF-8"));
    assert!(read(&folder, "long.txt").await.ends_with("because it has more than 100,000 bytes"));

    let absolute = folder.path().join("salaries/SKILL.md");
    let files = "Its files, for `read_skill_file`:\n- fits.txt\n- references/limits.md\n- scripts/pay.sh";
    for path in ["../salaries/SKILL.md", absolute.to_str().unwrap(), ".env", "references", "", "\0"] {
        assert_eq!(read(&folder, path).await, format!("error: the skill has no such file. {files}"));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_is_followed_only_within_the_folder() {
    let (folder, outside) = (library(), library());
    let link = |target: &Path, name: &str| std::os::unix::fs::symlink(target, folder.path().join(name)).unwrap();
    write(&folder, "shared/tone.md", "Be kind.");
    link(Path::new("../shared"), "refund-policy/shared");
    link(&outside.path().join("salaries"), "refund-policy/folder");
    link(&outside.path().join("salaries/SKILL.md"), "refund-policy/file.md");
    link(Path::new("gone"), "refund-policy/broken.md");
    assert_eq!(read(&folder, "shared/tone.md").await, "Be kind.");
    assert!(read(&folder, "file.md").await.contains("leads outside"));
    assert!(read(&folder, "folder/SKILL.md").await.contains("no such file"));
    assert!(read(&folder, "broken.md").await.contains("leads nowhere"));

    link(Path::new("."), "refund-policy/itself");
    assert!(refusal(&folder).contains("a link in it leads in a circle"));
    std::fs::remove_dir_all(folder.path().join("refund-policy")).unwrap();
    link(&outside.path().join("refund-policy"), "refund-policy");
    assert!(refusal(&folder).contains("refund-policy: it is a link that leads outside"));
    std::fs::remove_file(folder.path().join("refund-policy")).unwrap();
    std::fs::create_dir(folder.path().join("refund-policy")).unwrap();
    link(&outside.path().join("refund-policy/SKILL.md"), "refund-policy/SKILL.md");
    assert!(refusal(&folder).contains("SKILL.md: it is a link that leads outside"));
}

#[tokio::test]
async fn a_skill_is_the_same_however_it_was_saved() {
    let folder = library();
    let expected = load(&folder, "refund-policy").await;
    let windows = format!("\u{feff}{}", REFUNDS.replace('\n', "\r\n"));
    let utf_16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [windows.into_bytes(), utf_16, REFUNDS.replace('\n', " \r").replace("s \r", "s\r").into_bytes()] {
        write(&folder, "refund-policy/SKILL.md", saved);
        assert_eq!(load(&folder, "refund-policy").await, expected);
    }
    let skill = folder.path().join("refund-policy");
    std::fs::rename(skill.join("SKILL.md"), skill.join("skill.md")).unwrap();
    assert_eq!(load(&skill, "refund-policy").await, expected);
}

#[tokio::test]
async fn a_folder_without_a_skill_or_beyond_a_limit_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    assert!(refusal(&folder).contains("neither it nor a folder in it has a SKILL.md"));
    assert!(matches!(Skills::open(folder.path().join("missing")), Err(flock::Error::File { .. })));
    write(&folder, "refund-policy/SKILL.md", format!("{REFUNDS}{}", "a".repeat(100_000)));
    assert!(refusal(&folder).contains("SKILL.md: it has more than 100,000 bytes"));

    write(&folder, "refund-policy/SKILL.md", REFUNDS);
    (1..2000).for_each(|number| write(&folder, &format!("refund-policy/{number}.md"), ""));
    assert!(load(&folder, "refund-policy").await.ends_with("- and 1899 more"));
    write(&folder, "refund-policy/2000.md", "");
    assert!(refusal(&folder).contains("it has more than 2000 files and folders"));
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_to_a_folder_that_is_no_skill_is_passed_over_and_none_reveals_what_is_hidden() {
    let (folder, assets) = (library(), tempfile::tempdir().unwrap());
    let link = |target: &Path, name: &str| std::os::unix::fs::symlink(target, folder.path().join(name)).unwrap();
    link(assets.path(), "shared");
    write(&folder, ".env", "KEY=1");
    write(&folder, ".git/config", "KEY=2");
    link(Path::new("../.env"), "refund-policy/notes.md");
    link(Path::new("../.git/config"), "refund-policy/config.md");
    link(Path::new("../.git"), "refund-policy/history");
    assert!(read(&folder, "notes.md").await.contains("leads to something hidden"));
    assert!(read(&folder, "config.md").await.contains("leads to something hidden"));
    assert!(read(&folder, "history/config").await.contains("no such file"));
}

#[cfg(unix)]
#[tokio::test]
async fn a_skill_may_be_mounted_as_links_into_a_hidden_folder() {
    let folder = library();
    let skill = folder.path().join("refund-policy");
    std::fs::create_dir(skill.join("..data")).unwrap();
    for name in ["SKILL.md", "references"] {
        std::fs::rename(skill.join(name), skill.join("..data").join(name)).unwrap();
        std::os::unix::fs::symlink(Path::new("..data").join(name), skill.join(name)).unwrap();
    }
    assert_eq!(read(&folder, "references/limits.md").await, "abc");
}
