package dev.hexlift;

/** Prints the Hexagon version of each of Qualcomm's chips that is named. */
public final class Versions {
    public static void main(String[] models) {
        for (String model : models) {
            System.out.println(Chips.hexagonVersion("QTI", model));
        }
    }
}
