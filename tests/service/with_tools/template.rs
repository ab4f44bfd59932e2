//! What cfn-lint does not know about the template, and the script that deploys it.

use profmill_service::keys;
use profmill_tests::{Sandbox, root, tools_dir};
use serde_json::{Value, json};

fn template() -> Value {
    let convert =
        "import cfnlint.decode.cfn_yaml as y, json, sys; print(json.dumps(y.load(sys.argv[1])))";
    let (python, file) =
        (tools_dir().join("service/bin/python"), root().join("infra/template.yaml"));
    let script = format!("{} -c '{convert}' {}", python.display(), file.display());
    serde_json::from_str(&Sandbox::default().run(&script).stdout).unwrap()
}

#[test]
fn the_template_keeps_what_the_protocol_relies_on() {
    let resources = &template()["Resources"];
    let of = |name: &str| &resources[name]["Properties"];
    assert_eq!(resources["Bucket"]["DeletionPolicy"], "RetainExceptOnCreate");
    assert_eq!(resources["Bucket"]["UpdateReplacePolicy"], "Retain");
    let blocks = of("Bucket")["PublicAccessBlockConfiguration"].as_object().unwrap();
    assert_eq!(Vec::from_iter(blocks.values()), [true; 4]);
    assert!(of("Bucket").get("LifecycleConfiguration").is_none());

    let events = &of("Bucket")["NotificationConfiguration"]["QueueConfigurations"];
    for (number, folder) in [keys::INBOX, keys::UPLOADS].into_iter().enumerate() {
        assert_eq!(events[number]["Filter"]["S3Key"]["Rules"][0]["Value"], format!("{folder}/"));
    }
    assert_eq!(of("Delivery")["FunctionResponseTypes"], json!(["ReportBatchItemFailures"]));
    let seconds = |value: &Value| value.as_u64().unwrap();
    let needed = 6 * seconds(&of("Worker")["Timeout"])
        + seconds(&of("Delivery")["MaximumBatchingWindowInSeconds"]);
    assert!(seconds(&of("Queue")["VisibilityTimeout"]) >= needed);
    for (rule, sweep) in [("InboxSweep", "inbox"), ("GarbageSweep", "garbage")] {
        let input: Value =
            serde_json::from_str(of(rule)["Targets"][0]["Input"].as_str().unwrap()).unwrap();
        assert_eq!(input, json!({ "sweep": sweep }));
    }
    for role in ["ApiRole", "WorkerRole"] {
        let policy = of(role).to_string();
        assert!(!policy.contains(r#""*""#) && !policy.contains(":*"), "{policy}");
    }
}

#[test]
fn the_deploy_script_passes_only_parameters_that_the_template_has() {
    let sandbox = Sandbox::default();
    sandbox.write("bin/aws", "#!/bin/sh\necho \"$@\" >> calls\nfor word; do case $word in file://*) cat \"${word#file://}\" > parameters; esac; done\n");
    sandbox.write("lambda-arm64.zip", "zip");
    sandbox.run(&format!(
        "chmod +x bin/aws
         PATH=$PWD/bin:$PATH PROFMILL_ADMIN_TOKEN=admin-0123456789abcdef \
           {}/infra/deploy stack code-bucket lambda-arm64.zip GitHubRepositoryIds=42",
        root().display()
    ));
    assert!(!String::from_utf8(sandbox.read("calls")).unwrap().contains("0123456789abcdef"));
    let (passed, declared) = (sandbox.json("parameters"), template()["Parameters"].clone());
    let passed = passed
        .as_array()
        .unwrap()
        .iter()
        .map(|pair| pair.as_str().unwrap().split_once('=').unwrap());
    let passed = std::collections::BTreeMap::from_iter(passed);
    assert_eq!((passed["Architecture"], passed["GitHubRepositoryIds"]), ("arm64", "42"));
    assert_eq!(passed["AdminToken"], "admin-0123456789abcdef");
    assert!(passed.keys().all(|name| declared.get(name).is_some()), "{passed:?}");
    for (name, parameter) in declared.as_object().unwrap() {
        assert!(parameter.get("Default").is_some() || passed.contains_key(&**name), "{name}");
    }
}
