use std::time::Duration;

use steelwool_model::bursting::Money;
use steelwool_model::{ResourceName, Resources, SubclusterNumber};

use super::*;

fn running(script: &str, timeout: Duration) -> Provider {
    let words: Vec<String> = ["sh", "-c", script].map(String::from).into();
    let config = ProviderConfig {
        create: words.clone(),
        list: words.clone(),
        delete: words,
        timeout,
        ..Default::default()
    };
    Provider::new(&config, "us").unwrap()
}

fn provider(script: &str) -> Provider {
    running(script, Duration::from_secs(600))
}

async fn create(provider: &Provider) -> Result<Option<String>> {
    let size = Resources::new(4096, 2).with(ResourceName::gpu(), 1);
    let shape = Shape { name: "big".into(), size, label: None, price: Money(1), spot: true };
    let (name, addresses) = ("cloud".parse().unwrap(), vec!["rm\"$(x):1".to_owned()]);
    provider
        .create(
            "n1",
            &shape,
            &Member { name, number: SubclusterNumber(1), addresses, public_key: Default::default() },
        )
        .await
}

#[tokio::test]
async fn a_program_is_told_all_in_its_environment() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        r#"printf %s "$STEELWOOL_NODE_CONFIG" > {}/node.toml
        echo "{{\"id\": \"$STEELWOOL_OWNER $STEELWOOL_NODE $STEELWOOL_SHAPE $STEELWOOL_SPOT\"}}""#,
        folder.path().display()
    );
    assert_eq!(create(&provider(&script)).await, Ok(Some("us n1 big true".to_owned())));
    let config: toml::Table =
        (std::fs::read_to_string(folder.path().join("node.toml")).unwrap() + "data = 'x'").parse().unwrap();
    assert_eq!(config["resource-managers"][0].as_str(), Some("rm\"$(x):1"));
    assert_eq!(
        (config["resources"]["yarn.io/gpu"].as_integer(), config["data"].as_str()),
        (Some(1), Some("x"))
    );

    assert_eq!(create(&provider(r#"echo '{"sold_out": true}'"#)).await, Ok(None));
    assert_eq!(provider(r#"test "$STEELWOOL_MACHINE" = '-a; b'"#).delete("-a; b").await, Ok(()));
    let listed =
        provider(r#"echo '[{"id": "1", "name": "n", "owner": "us", "more": 1}]'"#).list().await.unwrap();
    assert_eq!((listed.len(), listed[0].notice), (1, false));
}

#[tokio::test]
async fn whatever_goes_wrong_is_one_line_that_names_it() {
    for (script, expected) in [
        ("echo no quota >&2; echo really >&2; exit 3", "exit status: 3: no quota really"),
        ("echo '<html>'", "printed \"<html>\", which is not the JSON"),
        ("true", "which is not the JSON"),
        ("echo '{}'", "neither a usable `id` nor `sold_out`"),
        (r#"echo '{"id": ""}'"#, "neither a usable `id`"),
        ("yes", "it printed over 16 MiB"),
    ] {
        let error = create(&provider(script)).await.unwrap_err();
        assert!(error.contains(expected) && !error.contains('\n'), "{error}");
    }
    let untagged = provider(r#"echo '[{"id": "1", "name": "n"}]'"#).list().await.unwrap_err();
    assert!(untagged.contains("missing field `owner`"), "{untagged}");
}

#[tokio::test]
async fn a_program_that_hangs_is_killed_with_its_children() {
    let folder = tempfile::tempdir().unwrap();
    let lock = folder.path().join("lock");
    let hanging =
        running(&format!("flock {} sleep 100000 & wait", lock.display()), Duration::from_millis(500));
    assert_eq!(hanging.list().await, Err("`list` has not ended within 500ms, and was killed".to_owned()));
    std::fs::File::create(lock).unwrap().lock().unwrap();
}
