"""Everything that turns transactions into decisions. No Kafka, no torch."""
