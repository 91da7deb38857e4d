"""Computing what the store lacks, in this process or in workers."""
