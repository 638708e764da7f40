"""The GMM-HMM: chains, mixtures, Baum-Welch and fine-tuning."""
