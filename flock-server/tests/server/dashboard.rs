use std::path::Path;

use crate::shop::*;

#[tokio::test]
async fn every_file_of_the_pages_is_served() {
    let (client, root) = (Client::new(staffed(shop().await).router()), Path::new("dashboard"));
    let (mut folders, mut served) = (vec![root.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|it| it == "js" || it == "css" || it == "svg") {
                let url = format!("/assets/{}", path.strip_prefix(root).unwrap().display()).replace('\\', "/");
                assert_eq!(client.get(&url).await.text, std::fs::read_to_string(&path).unwrap(), "{url}");
                served += 1;
            }
        }
    }
    assert!(served > 0);
}
