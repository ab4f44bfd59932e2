/// 32 hex digits from the system's random numbers: no two machines will ever pick the same.
pub fn random_name() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
