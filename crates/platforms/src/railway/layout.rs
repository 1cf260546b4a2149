//! Where a Railway service keeps its count, and how to write another in the same place.

use serde_json::{Map, Value, json};

/// The older write, which is [`UPDATE`] and then [`DEPLOY`].
pub const UPDATE: &str = "mutation($serviceId:String!,$environmentId:String!,$input:ServiceInstanceUpdateInput!)\
    {serviceInstanceUpdate(serviceId:$serviceId,environmentId:$environmentId,input:$input)}";
pub const DEPLOY: &str = "mutation($serviceId:String!,$environmentId:String!)\
    {serviceInstanceDeploy(serviceId:$serviceId,environmentId:$environmentId)}";

#[derive(Debug, PartialEq)]
pub struct Layout {
    pub count: u32,
    /// The one region and its settings, unless the service has a plain count.
    pub region: Option<(String, Map<String, Value>)>,
}

#[derive(Debug, PartialEq)]
pub enum Problem {
    SeveralRegions(Vec<String>),
    BadRegionalCount,
    NoCount,
}

impl Layout {
    /// The count in the environment's settings for the service, which is what a patch changes.
    pub fn wanted(settings: &Value, instance: &Value) -> Result<Self, Problem> {
        // A null entry is a region that was removed, and is never one to write to.
        let in_use = |regions: &Value| {
            let mut regions = regions.as_object()?.clone();
            regions.retain(|_, region| !region.is_null());
            if regions.values().any(|region| region["numReplicas"] != 0) {
                regions.retain(|_, region| region["numReplicas"] != 0);
            }
            (!regions.is_empty()).then_some(regions)
        };
        let manifest = manifest(instance);
        match in_use(&settings["deploy"]["multiRegionConfig"]).or_else(|| in_use(&manifest["multiRegionConfig"])) {
            Some(regions) => Self::regional(&regions),
            None => {
                let region = manifest["region"].as_str().filter(|name| !name.is_empty());
                Ok(Self { region: region.map(|name| (name.into(), Map::new())), ..Self::plain(instance)? })
            }
        }
    }

    /// The count of the latest deployment, so that an update whose deploy failed is not taken for done.
    pub fn deployed(instance: &Value) -> Result<Self, Problem> {
        manifest(instance)["multiRegionConfig"].as_object().map_or_else(|| Self::plain(instance), Self::regional)
    }

    /// The settings that change the count and nothing else.
    pub fn with_count(self, count: u32) -> Value {
        let Some((name, mut settings)) = self.region else { return json!({"numReplicas": count}) };
        settings.insert("numReplicas".into(), count.into());
        json!({"multiRegionConfig": {name: settings}})
    }

    fn regional(regions: &Map<String, Value>) -> Result<Self, Problem> {
        if regions.len() > 1 {
            return Err(Problem::SeveralRegions(regions.keys().cloned().collect()));
        }
        let (name, settings) = regions.iter().find(|(name, _)| !name.is_empty()).ok_or(Problem::BadRegionalCount)?;
        let count = if settings.is_null() { Some(0) } else { count(&settings["numReplicas"]) };
        let region = Some((name.clone(), settings.as_object().cloned().unwrap_or_default()));
        Ok(Self { count: count.ok_or(Problem::BadRegionalCount)?, region })
    }

    fn plain(instance: &Value) -> Result<Self, Problem> {
        let given = [&manifest(instance)["numReplicas"], &instance["numReplicas"]].into_iter().find(|n| !n.is_null());
        Ok(Self { count: given.and_then(count).ok_or(Problem::NoCount)?, region: None })
    }
}

pub fn manifest(instance: &Value) -> &Value {
    &instance["latestDeployment"]["meta"]["serviceManifest"]["deploy"]
}

/// A GraphQL integer has 32 bits and a sign.
fn count(value: &Value) -> Option<u32> {
    i32::try_from(value.as_i64()?).ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn instance(deploy: Value) -> Value {
        json!({"numReplicas": 9, "latestDeployment": {"meta": {"serviceManifest": {"deploy": deploy}}}})
    }

    #[test]
    fn the_settings_win_over_a_stale_manifest_and_removed_regions_are_ignored() {
        let settings = json!({"deploy": {"multiRegionConfig": {"gone": null, "eu": {"numReplicas": 3}}}});
        let layout = Layout::wanted(&settings, &instance(json!({"multiRegionConfig": {"us": {"numReplicas": 1}}})));
        assert_eq!(layout.as_ref().unwrap().count, 3);
        assert_eq!(layout.unwrap().with_count(5), json!({"multiRegionConfig": {"eu": {"numReplicas": 5}}}));
    }

    #[test]
    fn without_settings_the_region_comes_from_the_deployment_or_stays_unknown() {
        let region = |deploy| Layout::wanted(&Value::Null, &instance(deploy)).unwrap().region.map(|(name, _)| name);
        assert_eq!(region(json!({"multiRegionConfig": {"us": {"numReplicas": 1}}})).as_deref(), Some("us"));
        assert_eq!(region(json!({"region": "eu", "numReplicas": 2})).as_deref(), Some("eu"));
        assert_eq!(region(json!({"multiRegionConfig": {"gone": null}})), None);
    }

    #[test]
    fn a_deployment_is_read_strictly() {
        let count = |deploy| Layout::deployed(&instance(deploy)).map(|layout| layout.count);
        assert_eq!(count(json!({"multiRegionConfig": {"us": null}})), Ok(0));
        assert_eq!(count(json!({"numReplicas": 2})), Ok(2));
        assert_eq!(count(json!({})), Ok(9));
        assert_eq!(count(json!({"numReplicas": -1})), Err(Problem::NoCount));
        assert_eq!(count(json!({"multiRegionConfig": {}})), Err(Problem::BadRegionalCount));
        assert_eq!(count(json!({"multiRegionConfig": {"us": {"numReplicas": "2"}}})), Err(Problem::BadRegionalCount));
        let several = json!({"multiRegionConfig": {"eu": null, "us": {"numReplicas": 1}}});
        assert_eq!(count(several), Err(Problem::SeveralRegions(vec!["eu".into(), "us".into()])));
    }
}
