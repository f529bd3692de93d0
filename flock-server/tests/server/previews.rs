//! What lists show in place of payloads: previews, thumbnails and the lanes of a deciding agent.

use std::io::Cursor;

use flock_core::{Decision, Flock, Image, Visibility, agent, decision, flock_type};
use image::{DynamicImage, GenericImageView, ImageFormat, Rgb, RgbImage};
use serde_json::json;

use crate::shop::*;

#[flock_type]
struct Photo {
    caption: String,
    pictures: Vec<Image>,
}

#[decision]
enum Scene {
    Beach,
    City,
}

#[agent(consumes(Photo), decides(Scene, threshold = 0.7))]
async fn sorter(photo: &Photo) -> Decision<Scene> {
    Decision::new([(Scene::Beach, photo.caption.parse().unwrap_or(0.0))])
}

#[agent(consumes(Photo, when(Scene::Beach)))]
async fn framer(_: &Photo) {}

async fn open() -> (Flock, Client) {
    let flock = Flock::builder().agent(sorter).agent(framer).build().await.unwrap();
    (flock.clone(), Client::new(staffed(flock).router()))
}

/// Red on the left, and blue on the right.
fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let colour = |x, _| Rgb(if x < width / 2 { [255, 0, 0] } else { [0, 0, 255] });
    let mut bytes = Cursor::new(Vec::new());
    DynamicImage::from(RgbImage::from_fn(width, height, colour)).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn photo(caption: &str, files: impl IntoIterator<Item = Vec<u8>>) -> Photo {
    Photo { caption: caption.into(), pictures: files.into_iter().map(|it| Image::from_bytes(it).unwrap()).collect() }
}

async fn thumbnail_of(file: Vec<u8>) -> Answer {
    let (flock, api) = open().await;
    flock.publish(photo("", [file])).id("photo").await.unwrap();
    api.get("artifacts/photo/thumbnail").await
}

#[tokio::test(start_paused = true)]
async fn a_preview_is_one_short_line_whatever_the_payload() {
    let (flock, api) = open().await;
    let file = picture(64, 64, ImageFormat::Png);
    flock.publish(photo(" At the\n\nsea ", [file.clone(), file])).id("short").await.unwrap();
    flock.publish(photo(&"größer ".repeat(100_000), [])).id("long").await.unwrap();
    flock.run_until_idle().await.unwrap();

    let short = api.get("artifacts/short?preview=true").await.ok();
    let expected = json!({ "text": "At the sea · [image 1] · [image 2]", "images": 2, "documents": 0 });
    assert_eq!((&short["preview"], &short["payload"]), (&expected, &json!(null)));
    let long = api.get("artifacts?preview=true&id=long&id=unknown").await.ok();
    let line = text(&long["items"][0]["preview"]["text"]);
    assert!(line.starts_with("größer größer") && line.ends_with('…') && line.chars().count() == 161, "{line}");
    assert_eq!(long["pagination"]["total"], 1);

    let decision = &api.get("artifacts?preview=true&type=Scene").await.ok()["items"][0];
    assert_eq!(decision["payload"]["choice"], "city");
    for route in ["artifacts?preview=true", "artifacts/long/lineage?preview=true", "agents/sorter/lanes"] {
        let answer = api.get(route).await;
        assert!(answer.status == 200 && answer.text.len() < 4000, "{route}: {}", answer.text.len());
    }
}

#[tokio::test]
async fn a_thumbnail_is_small_and_keeps_shape_and_colours() {
    for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP] {
        let small = image::load_from_memory(&thumbnail_of(picture(512, 128, format)).await.bytes).unwrap();
        assert_eq!(small.dimensions(), (256, 64), "{format:?}");
        assert!(small.get_pixel(20, 30)[0] > 200 && small.get_pixel(230, 30)[2] > 200, "{format:?}");
    }
    let tiny = image::load_from_memory(&thumbnail_of(picture(8, 4, ImageFormat::Png)).await.bytes).unwrap();
    assert_eq!(tiny.dimensions(), (8, 4));
}

#[tokio::test]
async fn a_photo_is_turned_as_its_camera_says() {
    // An Exif segment with one entry: orientation 6, a quarter turn to the right.
    let exif = b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let mut file = picture(64, 32, ImageFormat::Jpeg);
    file.splice(2..2, *exif);
    let small = image::load_from_memory(&thumbnail_of(file).await.bytes).unwrap();
    assert_eq!(small.dimensions(), (32, 64));
    assert!(small.get_pixel(16, 4)[0] > 200, "what was left is at the top");
}

#[tokio::test]
async fn a_broken_or_huge_image_is_refused() {
    thumbnail_of(picture(64, 64, ImageFormat::Png)[..40].to_vec()).await.refused(422, "cannot be read");
    let mut huge = picture(8, 8, ImageFormat::Gif);
    // The width and the height of its canvas.
    huge[6..10].fill(0xff);
    thumbnail_of(huge).await.refused(422, "limit");
}

#[tokio::test]
async fn a_thumbnail_is_only_for_those_who_see_its_artifact() {
    let (flock, api) = open().await;
    let secret = photo("", [picture(8, 8, ImageFormat::Png)]);
    flock.publish(secret).id("secret").visibility(Visibility::tenant("acme")).await.unwrap();
    flock.publish(photo("data:image/png;base64,AAAA", [])).id("text").await.unwrap();
    assert_eq!(api.token("acme").get("artifacts/secret/thumbnail").await.headers["content-type"], "image/jpeg");
    assert_eq!(api.token("globex").get("artifacts/secret/thumbnail").await.text, api.get("artifacts/none").await.text);
    api.get("artifacts/text/thumbnail").await.refused(404, "no image");
}

#[tokio::test(start_paused = true)]
async fn lanes_have_each_subject_once_and_where_a_person_has_put_it() {
    let (flock, api) = open().await;
    for caption in ["0.9", "0.1", "0.5", "0.8", "0.6", "0.95"] {
        flock.publish(photo(caption, [])).await.unwrap();
        flock.run_until_idle().await.unwrap();
    }
    let unsure = &api.get("inbox?preview=true").await.ok()["items"][0];
    assert_eq!(
        (text(&unsure["subject"]["preview"]["text"]), &unsure["decision"]["payload"]["choice"]),
        ("0.5", &json!(null))
    );
    let route = format!("inbox/{}/answer", text(&unsure["id"]));
    api.token("books").post(&route, json!({ "payload": { "choice": "city" } })).await.ok();

    let lanes = &api.get("agents/sorter/lanes?limit=2").await.ok()["questions"][0]["lanes"];
    assert_eq!((&*each(lanes, "/option"), &*each(lanes, "/total")), ("beach city null", "3 2 1"));
    let subjects = [0, 1, 2].map(|lane| each(&lanes[lane]["items"], "/subject/preview/text"));
    assert_eq!(subjects, ["0.95 0.8", "0.5 0.1", "0.6"]);
    assert_eq!(each(&lanes[1]["items"], "/decision/answered_by"), "books null");
    assert_eq!(api.get("agents/framer/lanes").await.ok()["questions"], json!([]));
    api.get("agents/nobody/lanes").await.refused(404, "nobody");
}
